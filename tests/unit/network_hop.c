/* The proxy's reading of a request, however its bytes are split. */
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

	hop_start(&hop, HTTP_REQUEST);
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

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_head_is_rewritten_for_the_server),
		cmocka_unit_test(nothing_passes_after_the_body),
		cmocka_unit_test(a_head_that_could_be_read_two_ways_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
