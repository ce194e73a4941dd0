/* Reads a runner's report, which the snippet could have written itself. */
#include "front/call.h"

#include "base/json_write.h"

bool report_take_line(const char *line, const char *end, const char *word, struct json *value)
{
	size_t length = strlen(word);

	return (size_t)(end - line) > length && memcmp(line, word, length) == 0 &&
	       json_parse(line + length, (size_t)(end - line) - length, value, NULL) == 0 &&
	       !memchr(value->text, '\r', value->size);
}

static void add_to_tables(struct buffer *tables, struct json array, bool columns)
{
	if (columns && tables->size)
		buffer_puts(tables, "]}");
	json_add_raw(tables, NULL, columns ? "{\"columns\":" : "");
	buffer_add(tables, array.text, array.size);
	if (columns)
		buffer_puts(tables, ",\"rows\":[");
}

void report_parse(const char *data, size_t size, const struct terms *terms, struct report *report)
{
	struct json value;
	int64_t cut_at;

	for (const char *line = data, *end;
	     (end = memchr(line, '\n', size - (size_t)(line - data))); line = end + 1) {
		if (report_take_line(line, end, "row ", &value) && json_type(value) == JSON_ARRAY &&
		    report->tables.size)
			add_to_tables(&report->tables, value, false);
		else if (report_take_line(line, end, "columns ", &value) &&
			 json_type(value) == JSON_ARRAY)
			add_to_tables(&report->tables, value, true);
		else if (report_take_line(line, end, "cut ", &value) &&
			 json_integer(value, &cut_at) == 0)
			report->tables_cut_at = (uint64_t)MAX(cut_at, 1);
		else if (report_take_line(line, end, "message ", &value) &&
			 json_type(value) == JSON_STRING)
			report->message = value;
		else if (report_take_line(line, end, "value ", &value) &&
			 value.size <= terms->max_value)
			report->value = value;
		else
			report->damaged = true;
	}
	if (report->tables.size)
		buffer_puts(&report->tables, "]}");
}
