/* Writes the lines that the daemon reads. */
#include <inttypes.h>
#include <stdarg.h>

#include "base/json_write.h"
#include "base/units.h"
#include "runners/draft/draft.h"

static struct buffer lines;

static void flush(const struct buffer *text)
{
	if (write_all(STDOUT_FILENO, text->data, text->size) < 0)
		exit(1);
}

static void report_change(const struct file *file)
{
	bool existed = file->origin.mode;

	buffer_puts(&lines, "change {");
	json_add_text(&lines, "path", file->path);
	json_add_text(&lines, "change",
		      !file->draft.mode ? "deleted" : (existed ? "modified" : "added"));
	buffer_puts(&lines, "}\n");
}

void report_changes(const struct scan *scan, uint64_t limit)
{
	FOR_EACH_FILE(file, scan)
		if (file->verdict == OFFERED || file->verdict == CONFLICT)
			report_change(file);
	uint64_t size = lines.size;

	/* Init would pass none of it on. The patch would be longer still. */
	if (size > limit + MIB / 2) {
		buffer_free(&lines);
		refuse_large(size, limit);
	}
}

void report_patch(const struct buffer *patch)
{
	buffer_puts(&lines, "patch\n");
	flush(&lines);
	flush(patch);
}

void refuse(const char *pattern, ...)
{
	char sentence[1024];
	va_list args;

	va_start(args, pattern);
	(void)vsnprintf(sentence, sizeof(sentence), pattern, args);
	va_end(args);
	buffer_puts(&lines, "refused ");
	json_put_string(&lines, printable(sentence), strlen(sentence));
	buffer_puts(&lines, "\n");
	flush(&lines);
	exit(0);
}

void refuse_large(uint64_t bytes, uint64_t limit)
{
	buffer_printf(&lines, "large %" PRIu64 "\n", bytes);
	refuse("the changes are larger than max_patch, which is %s: delete what is not wanted, or "
	       "name it in .gitignore",
	       size_text(limit).text);
}

int need(int result, const char *action, const char *path)
{
	if (result < 0)
		refuse("cannot %s %.300s: %s", action, path,
		       result == -ESTALE ? "it is still changing" : strerror(-result));
	return result;
}
