/* The items of `allow_hosts`, and the kinds of address. Nothing is sent anywhere. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "proxy/rules.h"

#define FOR_EACH_WORD(word, words)                                                                 \
	for (char copy[] = words, *word = strtok(copy, " "); word; word = strtok(NULL, " "))

static const char *kind_of(const char *text)
{
	struct host host;

	if (!rules_parse_target(text, 80, &host) || host.kind != HOST_ADDRESS)
		return "no address";
	const char *kind = rules_address_kind(&host.address);
	return kind ? kind : "public";
}

#define ASSERT_KIND(kind, addresses)                                                               \
	FOR_EACH_WORD(address, addresses)                                                          \
	if (!strstr(kind_of(address), kind))                                                       \
	fail_msg("%s is %s", address, kind_of(address))

static bool lists(const char *text, uint16_t port)
{
	struct host host;

	assert_true(rules_parse_target(text, port, &host));
	return rules_list(&host);
}

static void each_range_is_refused_from_end_to_end(void **state UNUSED)
{
	ASSERT_KIND("loopback", "127.0.0.0 127.255.255.255 ::1");
	ASSERT_KIND("private", "10.0.0.0 10.255.255.255 172.16.0.0 172.31.255.255 192.168.0.0 "
			       "192.168.255.255 100.64.0.0 100.127.255.255 198.18.0.0 "
			       "198.19.255.255 fc00:: fdff:ffff::1 fec0:: feff::1");
	ASSERT_KIND("link-local", "169.254.0.0 169.254.255.255 fe80:: febf:ffff::1");
	ASSERT_KIND("multicast", "224.0.0.0 239.255.255.255 ff00:: ff02::1");
	ASSERT_KIND("reserved", "0.0.0.0 0.255.255.255 192.0.0.0 192.0.0.255 192.88.99.1 240.0.0.0 "
				"255.255.255.255 :: 100::1 1fff:ffff::1 4000:: 2001:1ff::1");
}

static void the_neighbours_of_each_range_are_public(void **state UNUSED)
{
	ASSERT_KIND("public",
		    "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 "
		    "126.255.255.255 128.0.0.0 169.253.255.255 169.255.0.0 172.15.255.255 "
		    "172.32.0.0 192.0.1.0 192.167.255.255 192.169.0.0 198.17.255.255 "
		    "198.20.0.0 223.255.255.255 2000:: 2001:200:: 2003:: 3fff:ffff::1");
}

static void every_spelling_has_the_same_kind(void **state UNUSED)
{
	ASSERT_KIND("loopback", "127.1 127.0.1 2130706433 0x7f000001 0x7F.0.0.1 0177.0.0.01 "
				"017700000001 0:0:0:0:0:0:0:1 0000::0001 ::0.0.0.1");
	ASSERT_KIND("private", "10.1 012.0.0.1 167772161 0xa.0x1 192.168.257 0300.0250.0.1");
	ASSERT_KIND("reserved", "0 0x0 00.0 ::0");
}

static void an_ipv4_address_cannot_hide_in_ipv6(void **state UNUSED)
{
	ASSERT_KIND("loopback", "::ffff:127.0.0.1 ::FFFF:7f00:1 64:ff9b::127.0.0.1");
	ASSERT_KIND("private", "::ffff:10.0.0.1 0:0:0:0:0:ffff:c0a8:1 64:ff9b::a00:1");
	ASSERT_KIND("link-local", "::ffff:169.254.0.1 64:ff9b::a9fe:1");
	ASSERT_KIND("reserved", "::127.0.0.1 ::ffff:0:127.0.0.1 2002:7f00:1:: 2001::80ff:fffe "
				"64:ff9b:1::a00:1 ::ffff:0.0.0.0");
	ASSERT_KIND("public", "::ffff:203.0.113.1 64:ff9b::203.0.113.1");
}

static void what_is_neither_name_nor_address_is_no_target(void **state UNUSED)
{
	struct host host;

	FOR_EACH_WORD(text, "127.0.0.1. 1.2.3.4.5 256.0.0.1 4294967296 08.0.0.1 a.0x1 0x . .a a..b "
			    "a.. *.a fe80::1%lo [::1] a/b a%2eb 127.0.0.1\tx \xc3\xa9.test")
	if (rules_parse_target(text, 80, &host))
		fail_msg("took %s", text);
	assert_false(rules_parse_target("", 80, &host));
	assert_false(rules_parse_target("a.test", 0, &host));
}

static void names_are_as_long_as_dns_allows(void **state UNUSED)
{
	char name[300];
	struct host host;

	assert_true(rules_parse_target(FORMAT(name, "a%062d.test", 0), 80, &host));
	assert_false(rules_parse_target(FORMAT(name, "a%063d.test", 0), 80, &host));
	FORMAT(name, "%063d.%063d.%063d.a%060d.", 0, 0, 0, 0);
	assert_true(rules_parse_target(name, 65535, &host));
	assert_int_equal(strlen(rules_host_text(&host).text), HOST_NAME_LENGTH + strlen(":65535"));
	FORMAT(name, "%063d.%063d.%063d.a%061d", 0, 0, 0, 0);
	assert_false(rules_parse_target(name, 80, &host));
}

static void an_item_covers_its_own_host_and_port(void **state UNUSED)
{
	assert_int_equal(rules_load("API.test.:443\0*.sub.test:80\0"
				    "10.0.0.1:5432\0[FD00:0::1]:80\0"),
			 0);
	assert_true(lists("api.test", 443) && lists("Api.Test.", 443));
	assert_true(lists("a.sub.test", 80) && lists("a.b.sub.test", 80));
	assert_true(lists("10.1", 5432) && lists("::ffff:a00:1", 5432) && lists("fd00::1", 80));
	assert_false(lists("api.test", 80) || lists("a.api.test", 443) || lists("pi.test", 443));
	assert_false(lists("sub.test", 80) || lists("asub.test", 80) || lists("a.sub.test.a", 80));
	assert_false(lists("10.0.0.1", 80) || lists("10.0.0.2", 5432) || lists("::", 443));
	assert_false(lists("64:ff9b::10.0.0.1", 5432));
}

static void an_item_must_be_unambiguous(void **state UNUSED)
{
	FOR_EACH_WORD(item, "a:1 a_b-c.test:65535 *.test:80 1a.test:80 1.2.3.4:80 [::]:80")
	assert_null(hosts_item_fault(item));
	FOR_EACH_WORD(item,
		      "a a: :80 a:0 a:65536 a:-1 a:+80 a:http a:* a:80,443 *:80 *.:80 *a.b:80 "
		      "a.*.b:80 *.1.2.3.4:80 127.1:80 010.0.0.1:80 0x7f000001:80 ::1:80 "
		      "[::1] [::1:80 []:80 [a]:80 [1.2.3.4]:80 ::80 10.0.0.0/8:80 u@a:80 "
		      "http://a:80 a:18446744073709551696")
	if (!hosts_item_fault(item))
		fail_msg("took %s", item);
	assert_int_equal(rules_load("a:80\0a\0"), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_range_is_refused_from_end_to_end),
		cmocka_unit_test(the_neighbours_of_each_range_are_public),
		cmocka_unit_test(every_spelling_has_the_same_kind),
		cmocka_unit_test(an_ipv4_address_cannot_hide_in_ipv6),
		cmocka_unit_test(what_is_neither_name_nor_address_is_no_target),
		cmocka_unit_test(names_are_as_long_as_dns_allows),
		cmocka_unit_test(an_item_covers_its_own_host_and_port),
		cmocka_unit_test(an_item_must_be_unambiguous),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
