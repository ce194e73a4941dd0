#include "snipctl/question.h"

#include <strings.h>

#include "lib/screen.h"

void question_show(struct buffer *shown, const struct buffer *text, bool numbered)
{
	size_t number = 0;

	for (size_t at = 0; at < text->size;) {
		const char *end = memchr(text->data + at, '\n', text->size - at);
		size_t length = end ? (size_t)(end - text->data) - at : text->size - at;

		if (numbered)
			buffer_printf(shown, "%4zu", ++number);
		buffer_puts(shown, " | ");
		screen_review(shown, text->data + at, length);
		buffer_puts(shown, "\n");
		at += length + 1;
	}
}

bool question_ask(int tty, const struct buffer *question, bool by_default)
{
	auto_buffer struct buffer answer = { 0 };
	char word[5], more;

	if (write_all(tty, question->data, question->size) < 0)
		return false;
	do {
		if (buffer_read(&answer, tty, 1) <= 0) {
			write_all(tty, "\n", 1);
			return false;
		}
	} while (answer.data[answer.size - 1] != '\n');

	int words = sscanf(answer.data, "%4s %c", word, &more);
	if (words <= 0)
		return by_default;
	return words == 1 && (strcasecmp(word, "y") == 0 || strcasecmp(word, "yes") == 0);
}
