/* Text as Windows saves it. */
#pragma once

#include "base/buffer.h"

/* True if it has no control character but those of layout and colour. Any 8-bit encoding passes. */
bool is_plain_text(const char *data, size_t size);

/*
 * Makes text what it would be if saved on Unix: UTF-8 for UTF-16 that has its mark, no mark, LF for
 * CRLF and for the CRs of a file that has no other line end, and no Ctrl-Z at the end. Whatever is
 * not text is left alone. True if anything changed.
 */
bool windows_to_unix(struct buffer *data);
