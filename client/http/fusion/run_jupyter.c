/* POST /run_jupyter, as SandboxFusion defines it: one run, in which a driver starts a kernel. */
#include <microhttpd.h>

#include "base/json_write.h"
#include "http/apis.h"
#include "http/fusion/answer.h"
#include "http/fusion/driver.h"
#include "http/fusion/files.h"
#include "lib/reply.h"

/* The cells' outputs come back as a file, since plots would soon pass the cap on stdout. */
#define OUTPUTS_FILE "/snip/home/snip-cells.json"
#define DEFAULT_TIMEOUT "45"

static bool add_cells(struct exchange *exchange, struct buffer *request, const struct body *body)
{
	struct json cells = body->values[CELLS], kernel = body->values[KERNEL];

	if (!body_requires(exchange, body, CELLS))
		return false;
	FOR_EACH_ITEM(cell, cells)
		if (json_type(cell) != JSON_STRING)
			return exchange_refuse(exchange, BAD_BODY, "bad_request",
					       "'cells' must be an array of strings");
	if (kernel.text && !json_equals(kernel, "python3"))
		return exchange_refuse(exchange, BAD_BODY, "bad_request",
				       "'kernel' must be \"python3\"");
	json_key(request, "stdin_base64");
	json_put_base64(request, cells.text, cells.size);
	return true;
}

/* The original takes this field and never reads it. To enforce it would change clients' results. */
static bool note_cell_timeout(struct exchange *exchange, const struct body *body)
{
	struct json seconds = body->values[CELL_TIMEOUT];

	if (json_type(seconds) == JSON_NUMBER && strtod(label_of(seconds).text, NULL) > 0)
		exchange_note(exchange, "cell_timeout has no effect, as in SandboxFusion: "
					"total_timeout limits the cells");
	return body_allows(exchange, body, CELL_TIMEOUT);
}

static bool translate(struct exchange *exchange, struct json info, struct buffer *request)
{
	struct body body = body_of(exchange);
	struct json python = info_language(info, "python");

	if (!body.values[TOTAL_TIMEOUT].text)
		body.values[TOTAL_TIMEOUT] =
			(struct json){ DEFAULT_TIMEOUT, strlen(DEFAULT_TIMEOUT) };
	exchange->driver = true;
	buffer_free(&exchange->notes);
	json_add_text(request, "language", "python");
	json_add_text(request, "code", DRIVER_CODE("snip_jupyter"));
	json_add_raw(request, "args", "[\"" OUTPUTS_FILE "\"]");
	if (!add_cells(exchange, request, &body) || !note_cell_timeout(exchange, &body) ||
	    !body_add_limit(exchange, request, &body, TOTAL_TIMEOUT, python) ||
	    !body_add_limit(exchange, request, &body, MEMORY_LIMIT, python) ||
	    !files_open_sent(exchange, request, &body))
		return false;
	buffer_puts(request, "}");
	if (!files_open_fetch(exchange, request, &body))
		return false;
	json_add_text(request, NULL, OUTPUTS_FILE);
	buffer_puts(request, "]");
	return true;
}

static void finish(struct exchange *exchange, struct json reply)
{
	struct buffer *out = answer_begin(exchange, reply);
	auto_buffer struct buffer text = { 0 };
	struct json cells;

	if (!out)
		return;

	/* The run wrote this file, so it may hold anything. */
	bool whole = json_base64(json_get(json_get(reply, "files"), OUTPUTS_FILE), &text) >= 0 &&
		     json_parse(text.data, text.size, &cells, NULL) >= 0 &&
		     json_type(cells) == JSON_ARRAY;
	answer_add_command(out, "driver", reply);
	if (whole)
		add_member(out, "cells", cells);
	else
		json_add_raw(out, "cells", "[]");
	answer_end(exchange, reply, whole);
}

const struct api run_jupyter_api = {
	.translate = translate,
	.finish = finish,
	.bad_body = BAD_BODY,
	.retry = MHD_HTTP_GATEWAY_TIMEOUT,
	.fits_limits = true,
};
