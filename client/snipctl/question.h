/* Asks a person on the terminal, about text that is foreign and may not pass for the question. */
#pragma once

#include "base/buffer.h"

#define EXIT_DECLINED 4

/* Appends `text` behind a margin, which sets its lines apart from snipctl's own. */
void question_show(struct buffer *shown, const struct buffer *text, bool numbered);

/* End-of-file, and any answer but yes or an empty line, mean no. */
bool question_ask(int tty, const struct buffer *question, bool by_default);
