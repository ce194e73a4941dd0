#include "proxy/tidy.h"

#include <ctype.h>

static bool end_line(struct tidy *tidy, struct buffer *out)
{
	if (tidy->place == TIDY_BEFORE_HEAD)
		return true;
	if (tidy->after_line) {
		buffer_puts(out, "\r\n\r\n");
		tidy->place = TIDY_ENDED;
	}
	tidy->after_line = true;
	return tidy->place != TIDY_NAME && tidy->place != TIDY_AFTER_NAME;
}

/* RFC 9112, 5.1: a proxy refuses "Host : x" in a request, and takes the blank out of a response. */
static bool add_to_name(struct tidy *tidy, char byte, struct buffer *out)
{
	if (isblank((unsigned char)byte)) {
		tidy->place = TIDY_AFTER_NAME;
		return !tidy->is_request;
	}
	if (byte == ':')
		tidy->place = TIDY_VALUE;
	buffer_add(out, &byte, 1);
	return tidy->place != TIDY_AFTER_NAME;
}

bool tidy_add(struct tidy *tidy, char byte, struct buffer *out)
{
	if (!byte || (tidy->after_cr && byte != '\n'))
		return false;
	tidy->after_cr = byte == '\r';
	if (byte == '\r' || byte == '\n')
		return tidy->after_cr || end_line(tidy, out);

	if (tidy->place == TIDY_BEFORE_HEAD)
		tidy->place = TIDY_FIRST_LINE;
	/* A line's end is held back until now, since a blank would continue a value. */
	if (tidy->after_line && !isblank((unsigned char)byte)) {
		buffer_puts(out, "\r\n");
		tidy->place = TIDY_NAME;
	} else if (tidy->after_line && tidy->place != TIDY_VALUE) {
		return false;
	}
	tidy->after_line = false;

	if (tidy->place == TIDY_NAME || tidy->place == TIDY_AFTER_NAME)
		return add_to_name(tidy, byte, out);
	if (tidy->place == TIDY_FIRST_LINE && tidy->is_request && !isascii(byte))
		buffer_printf(out, "%%%02X", (unsigned char)byte);
	else
		buffer_add(out, &byte, 1);
	return true;
}
