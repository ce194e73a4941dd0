/*
 * An HTTP message, from a run or from a server. The first byte is the size of the pieces that it
 * comes in. What is passed on is exactly one head, and only listed hosts pass the rules.
 */
#include "../fuzz.h"

#include "proxy/hop.h"
#include "proxy/rules.h"

static bool read_message(struct hop *hop, const char *data, size_t size, size_t piece)
{
	int used = 0;

	for (; size && used >= 0 && !hop->head_ended; data += used, size -= (size_t)used)
		if ((used = hop_read_head(hop, data, MIN(size, piece))) < 0)
			return false;
	/* A fault in the body comes too late to hold the head back. */
	for (; size && hop->tidy.is_request && !hop_is_connect(hop) &&
	       (used = hop_read_body(hop, data, MIN(size, piece))) > 0;
	     data += used)
		size -= (size_t)used;
	return hop->head_ended;
}

static void assert_one_head(const struct buffer *head)
{
	const char *end = memmem(head->data, head->size, "\r\n\r\n", 4);

	assert(end == head->data + head->size - 4);
	for (const char *at = head->data; at < end; at++)
		assert((at[0] == '\r') == (at[1] == '\n'));
}

static void check_target(const struct host *target)
{
	struct host_text named = rules_host_text(target);
	const char *parent = strstr(named.text, ".example.org:443");

	if (target->kind == HOST_ADDRESS)
		rules_address_kind(&target->address);
	assert(!rules_list(target) || same(named.text, "example.com:80") ||
	       same(named.text, "192.0.2.1:80") || (parent && parent > named.text));
}

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	auto_buffer struct buffer request_head = { 0 }, response_head = { 0 };
	struct hop request = { 0 }, response = { 0 };
	struct host target;

	if (size-- == 0)
		return 0;
	size_t piece = (unsigned char)*data++ ?: size;
	rules_load("example.com:80\0*.example.org:443\0"
		   "192.0.2.1:80\0");
	hop_start(&request, HOP_REQUEST);
	if (read_message(&request, data, size, piece) &&
	    hop_pass_request(&request, &target, &request_head) == 0) {
		check_target(&target);
		if (!hop_is_connect(&request))
			assert_one_head(&request_head);
	}
	hop_start(&response, HOP_RESPONSE);
	if (read_message(&response, data, size, piece)) {
		hop_pass_response(&response, &response_head);
		assert_one_head(&response_head);
	}
	hop_free(&request);
	hop_free(&response);
	return 0;
}
