/*
 * Respells the head of an HTTP message, byte by byte, in the one form that every parser reads
 * alike: each line ends with CRLF, no line is folded, no blank stands before a field's colon, and a
 * URL is ASCII. The bytes are anyone's.
 */
#pragma once

#include "base/buffer.h"

/* Zeroed, it is before the first byte of a response. */
struct tidy {
	bool is_request;
	enum {
		TIDY_BEFORE_HEAD,
		TIDY_FIRST_LINE,
		TIDY_NAME,
		TIDY_AFTER_NAME,
		TIDY_VALUE,
		TIDY_ENDED,
	} place;
	bool after_cr, after_line;
};

/* Appends what `byte` stands for. False if it cannot come here. */
bool tidy_add(struct tidy *tidy, char byte, struct buffer *out);
