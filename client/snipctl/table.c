#include "snipctl/table.h"

#include <inttypes.h>
#include <pwd.h>
#include <uniwidth.h>

#include "base/json_write.h"
#include "lib/request.h"
#include "lib/screen.h"

#define MAX_COLUMNS 12
/* A longer cell, such as a list of paths, pushes its own row out rather than every row. */
#define WIDEST_COLUMN 44

static size_t add_cell(struct buffer *out, const struct column *column, struct json row)
{
	size_t start = out->size;
	struct label cell = column->show ? column->show(row) : reply_label(row, column->field);

	screen_quote(out, row.text ? cell.text : column->title);
	return (size_t)u8_width((uint8_t *)out->data + start, out->size - start, "UTF-8");
}

/* An absent row is the header. */
static void add_row(struct buffer *out, const struct column *columns, const size_t *widths,
		    struct json row)
{
	size_t gap = 0;

	for (size_t i = 0; columns[i].title; i++) {
		auto_buffer struct buffer cell = { 0 };
		size_t width = add_cell(&cell, &columns[i], row);

		if (cell.size) {
			buffer_printf(out, "%*s%s", (int)gap, "", cell.data);
			gap = 0;
		}
		gap += MAX(widths[i], width) - width + 2;
	}
	buffer_puts(out, "\n");
}

void table_add(struct buffer *out, const char *heading, const struct column *columns,
	       struct json rows)
{
	auto_buffer struct buffer scratch = { 0 };
	size_t widths[MAX_COLUMNS] = { 0 };

	if (!json_next(rows, NULL, &(struct json){ 0 }))
		return;
	for (size_t i = 0; columns[i].title; i++) {
		widths[i] = strlen(columns[i].title);
		FOR_EACH_ITEM(row, rows) {
			size_t width = add_cell(&scratch, &columns[i], row);

			if (width <= WIDEST_COLUMN)
				widths[i] = MAX(widths[i], width);
		}
	}
	buffer_puts(out, out->size ? "\n" : "");
	if (heading) {
		screen_quote(out, heading);
		buffer_puts(out, "\n");
	}
	add_row(out, columns, widths, (struct json){ 0 });
	FOR_EACH_ITEM(row, rows)
		add_row(out, columns, widths, row);
}

/* Only root may name a user, so one's own name is left out. */
static void add_user(struct buffer *request, const char *user)
{
	const struct passwd *own = user ? getpwuid(geteuid()) : NULL;

	if (!own || !same(own->pw_name, user))
		request_add_text(request, "user", user);
}

int table_ask(const struct options *options, const char *op,
	      void (*show)(struct buffer *, struct json))
{
	auto_buffer struct buffer request = { 0 }, store = { 0 }, out = { 0 };

	buffer_puts(&request, "{");
	json_add_text(&request, "op", op);
	request_add_flags(&request, options, project_find(options));
	add_user(&request, options->user);
	if (options->all)
		json_add_bool(&request, "all", true);
	buffer_puts(&request, "}");

	struct json reply = request_ask(request.data, &store);
	if (options->json)
		screen_print_json(reply);
	request_check_reply(reply);
	if (!options->json)
		show(&out, reply);
	screen_print(&out);
	return 0;
}

struct label table_elapsed(struct json object, const char *name)
{
	double seconds = strtod(reply_label(object, name).text, NULL) / 1000;
	uint64_t minutes = (uint64_t)seconds / 60;
	struct label label;

	if (minutes < 2)
		FORMAT(label.text, "%.1f s", seconds);
	else
		FORMAT(label.text, "%" PRIu64 " h %" PRIu64 " min", minutes / 60, minutes % 60);
	return label;
}

struct label table_user(struct json row)
{
	const struct passwd *user = getpwuid((uid_t)reply_number(row, "uid"));
	struct label label = reply_label(row, "uid");

	if (user)
		FORMAT(label.text, "%s", user->pw_name);
	return label;
}
