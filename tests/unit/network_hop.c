/* The proxy's reading of a message, however its bytes are split. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "proxy/hop.h"
#include "proxy/rules.h"

/* Gives the target and what would be sent to it, or "refused". */
static void pass(const char *data, size_t size, size_t piece, struct buffer *out)
{
	auto_buffer struct buffer sent = { 0 };
	struct hop hop = { 0 };
	struct host target = { 0 };
	int used = 0;

	hop_start(&hop, HOP_REQUEST);
	for (; used >= 0 && size && !hop.ended; data += used, size -= (size_t)used) {
		if (hop.head_ended) {
			used = hop_read_body(&hop, data, MIN(size, piece));
			buffer_add(&sent, data, (size_t)MAX(used, 0));
			continue;
		}
		used = hop_read_head(&hop, data, MIN(size, piece));
		if (hop.head_ended && hop_pass_request(&hop, &target, &sent) < 0)
			break;
	}
	if (hop.fault)
		buffer_puts(out, "refused");
	else
		buffer_printf(out, "%s %s", rules_host_text(&target).text,
			      sent.size ? sent.data : "");
	hop_free(&hop);
}

static void check(const char *request, size_t size, const char *expected)
{
	for (size_t piece = 1; piece <= size; piece++) {
		auto_buffer struct buffer out = { 0 };

		pass(request, size, piece, &out);
		assert_string_equal(out.data, expected);
	}
}

#define CHECK(request, expected) check(request, sizeof(request) - 1, expected)

static void a_head_is_rewritten_for_the_server(void **state UNUSED)
{
	CHECK("GET HTTP://user:pw@A.test?q=/#f HTTP/1.0\nHOST: b\nA:\nB:  c d\n e\nTE: x\n\n",
	      "a.test:80 GET /?q=/ HTTP/1.0\r\nHost: a.test\r\nA: \r\nB: c d e\r\n"
	      "Connection: close\r\n\r\n");
	CHECK("HEAD http://[2001:DB8::1]:81/a@b HTTP/1.1\r\n\r\n",
	      "[2001:db8::1]:81 HEAD /a@b HTTP/1.1\r\nHost: [2001:db8::1]:81\r\n"
	      "Connection: close\r\n\r\n");
	CHECK("CONNECT a_b.test:443 HTTP/1.1\r\nHost: c.test\r\n\r\n", "a_b.test:443 ");
}

static void nothing_passes_after_the_body(void **state UNUSED)
{
	CHECK("PUT http://a HTTP/1.1\r\nContent-Length: 2\r\n\r\nhiGET http://b HTTP/1.1\r\n\r\n",
	      "a:80 PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi");
	CHECK("PUT http://a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
	      "2\r\nhi\r\n0\r\nT: 1\r\n\r\nGET http://b HTTP/1.1\r\n\r\n",
	      "a:80 PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n"
	      "Connection: close\r\n\r\n2\r\nhi\r\n0\r\nT: 1\r\n\r\n");
}

static void a_head_that_could_be_read_two_ways_is_refused(void **state UNUSED)
{
	CHECK("GET http://a HTTP/1.1\r\nHost : b\r\n\r\n", "refused");
	CHECK("GET http://a HTTP/1.1\r\nA: \0b\r\n\r\n", "refused");
	CHECK("GET http://a HTTP/1.1\r\nA: b\rHost: c\r\n\r\n", "refused");
	CHECK("GET http://a\0.b HTTP/1.1\r\n\r\n", "refused");
	CHECK("GET http://a\\@b HTTP/1.1\r\n\r\n", "refused");
	CHECK("GET http://[fe80::1%25lo] HTTP/1.1\r\n\r\n", "refused");
	CHECK("GET http:///a HTTP/1.1\r\n\r\n", "refused");
	CHECK("CONNECT a:80/b HTTP/1.1\r\n\r\n", "refused");
	CHECK("PUT http://a HTTP/1.1\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\n", "refused");
	CHECK("PUT http://a HTTP/1.1\r\nTransfer-Encoding: gzip\r\n\r\n", "refused");
}

static void a_url_is_passed_on_in_ascii(void **state UNUSED)
{
	CHECK("\r\nGET http://a:080/\xc3\xa9?\xff HTTP/1.1\r\nA: \xc3\xa9\r\n\r\n",
	      "a:80 GET /%C3%A9?%FF HTTP/1.1\r\nHost: a\r\nA: \xc3\xa9\r\nConnection: "
	      "close\r\n\r\n");
}

static void a_target_that_could_be_read_two_ways_is_refused(void **state UNUSED)
{
	CHECK("GET http://a@b@c HTTP/1.1\r\n\r\n", "refused");
	CHECK("GET http://a: HTTP/1.1\r\n\r\n", "refused");
	CHECK("GET http://a:+80 HTTP/1.1\r\n\r\n", "refused");
	CHECK("GET http://a:80:81 HTTP/1.1\r\n\r\n", "refused");
	CHECK("GET http://a:18446744073709551696 HTTP/1.1\r\n\r\n", "refused");
	CHECK("GET http://[::1 HTTP/1.1\r\n\r\n", "refused");
	CHECK("GET http://[::1]a HTTP/1.1\r\n\r\n", "refused");
	CHECK("GET http://\xc3\xa9 HTTP/1.1\r\n\r\n", "refused");
	CHECK("CONNECT a@b:80 HTTP/1.1\r\n\r\n", "refused");
	CHECK("GET http://a HTTP/1.1\r\n Host: b\r\n\r\n", "refused");
	CHECK("GET http://a HTTP/1.1\r\nHost\t: b\r\n\r\n", "refused");
}

static void the_fields_that_connection_names_are_dropped(void **state UNUSED)
{
	CHECK("GET http://a HTTP/1.1\r\nA: 1\r\nconnection: a ,\tB,,\r\nAB: c:d\r\nb: 2\r\n"
	      "Connection: close, Host, C\r\nC:\r\nA: 3\r\n\r\n",
	      "a:80 GET / HTTP/1.1\r\nHost: a\r\nAB: c:d\r\nConnection: close\r\n\r\n");
}

static void connection_cannot_take_a_bodys_framing_away(void **state UNUSED)
{
	CHECK("PUT http://a HTTP/1.1\r\nConnection: content-length\r\nContent-Length: 2\r\n\r\nhi!",
	      "a:80 PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi");
	CHECK("PUT http://a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n"
	      "Connection: Transfer-Encoding, Upgrade\r\nUpgrade: h2c\r\n\r\n0\r\n\r\n!",
	      "a:80 PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n"
	      "Connection: close\r\n\r\n0\r\n\r\n");
}

static void check_response(const char *response, const char *expected)
{
	for (size_t piece = 1; piece <= strlen(response); piece++) {
		auto_buffer struct buffer out = { 0 };
		struct hop hop = { 0 };
		const char *at = response;

		hop_start(&hop, HOP_RESPONSE);
		for (int used = 0; used >= 0 && *at && !hop.head_ended; at += MAX(used, 0))
			used = hop_read_head(&hop, at, MIN(strlen(at), piece));
		if (hop.head_ended)
			hop_pass_response(&hop, &out);
		buffer_puts(&out, hop.fault ? "refused" : at);
		assert_string_equal(out.data, expected);
		hop_free(&hop);
	}
}

static void a_response_loses_the_blanks_before_a_colon(void **state UNUSED)
{
	check_response("HTTP/1.1 200 OK : fine\nA \t: b : c\n d\nContent-Length : 5\n\nE : f",
		       "HTTP/1.1 200 OK : fine\r\nA: b : c d\r\nContent-Length: 5\r\n"
		       "Connection: close\r\n\r\nE : f");
	check_response("HTTP/1.1 200 OK\r\nA B: c\r\n\r\n", "refused");
	check_response("HTTP/1.1 200 OK\r\nA \r\n : c\r\n\r\n", "refused");
	check_response("HTTP/1.1 200 OK\r\n: c\r\n\r\n", "refused");
	check_response(
		"HTTP/1.1 200 OK\r\nContent-Length: 1\r\nTransfer-Encoding : chunked\r\n\r\n",
		"refused");
}

static void a_response_loses_what_connection_names_but_not_its_framing(void **state UNUSED)
{
	check_response("HTTP/1.1 200\r\nA: 1\r\nConnection : a, content-length\r\nB: 2\r\n"
		       "Content-Length: 2\r\n\r\nhi",
		       "HTTP/1.1 200 \r\nB: 2\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_head_is_rewritten_for_the_server),
		cmocka_unit_test(nothing_passes_after_the_body),
		cmocka_unit_test(a_head_that_could_be_read_two_ways_is_refused),
		cmocka_unit_test(a_url_is_passed_on_in_ascii),
		cmocka_unit_test(a_target_that_could_be_read_two_ways_is_refused),
		cmocka_unit_test(the_fields_that_connection_names_are_dropped),
		cmocka_unit_test(connection_cannot_take_a_bodys_framing_away),
		cmocka_unit_test(a_response_loses_the_blanks_before_a_colon),
		cmocka_unit_test(a_response_loses_what_connection_names_but_not_its_framing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
