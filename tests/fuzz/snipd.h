/* Stands in for snipd, to the clients. */
#pragma once

#include "fuzz.h"

#include "base/json_write.h"

static inline struct json snipd_info(void)
{
	static const char text[] =
		"{\"id\":\"info\",\"version\":\"0\",\"languages\":[{\"name\":\"lua\",\"aliases\":["
		"\"l\"],"
		"\"available\":true,\"sessions\":true,\"default_tier\":\"read-only\","
		"\"tiers\":[\"pure\",\"read-only\",\"workspace-write\"],\"formats\":[\"csv\"],"
		"\"limits\":{\"pure\":{},\"workspace-write\":{},"
		"\"read-only\":{\"max_timeout_ms\":60000,\"max_memory_mb\":2048}}}],"
		"\"tiers\":[{\"name\":\"pure\",\"workspace\":\"none\",\"pure\":true},"
		"{\"name\":\"read-only\",\"workspace\":\"ro\"},"
		"{\"name\":\"workspace-write\",\"workspace\":\"rw\",\"databases\":\"rw\"}],"
		"\"databases\":[{\"name\":\"sales\",\"engine\":\"sqlite\"}]}";

	return (struct json){ text, sizeof(text) - 1 };
}

/* Appends the result of a run that printed its own code on both streams, and failed. */
static inline void snipd_result(struct json request, struct buffer *out)
{
	auto_buffer struct buffer code = { 0 };
	struct json id = json_get(request, "id");

	json_string(json_get(request, "code"), &code);
	buffer_printf(out, "{\"id\":%.*s", (int)id.size, id.text);
	buffer_puts(out, ",\"language\":\"lua\",\"tier\":\"read-only\",\"status\":\"error\","
			 "\"exit_code\":1,\"duration_ms\":1.5,\"files\":{\"a\":\"YQ==\"}");
	json_key(out, "stdout");
	json_put_string(out, code.data, code.size);
	json_key(out, "stderr");
	json_put_string(out, code.data, code.size);
	buffer_puts(out, "}");
}
