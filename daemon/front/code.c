/* What the front does with a snippet's text before the monitor hears of it. */
#include "front/request.h"

#include <ctype.h>
#include <sha2.h>

#define BYTE_ORDER_MARK "\uFEFF"

static void clean_up(struct buffer *code)
{
	const char *from = code->data;
	char *to = code->data;

	if (starts_with(from, BYTE_ORDER_MARK))
		from += strlen(BYTE_ORDER_MARK);
	for (; *from; from++)
		if (from[0] != '\r' || from[1] != '\n')
			*to++ = *from;
	code->size = 0;
	buffer_commit(code, (size_t)(to - code->data));
}

static void note_import(struct ask *ask, const char *name, size_t length)
{
	size_t used = strlen(ask->imports);
	char word[NAME_SIZE + 2];

	if (length && length < NAME_SIZE && used + length + 2 < sizeof(ask->imports) &&
	    !strstr(ask->imports, FORMAT(word, " %.*s ", (int)length, name)))
		format_into(ask->imports + used, sizeof(ask->imports) - used, "%s",
			    word + (used > 0));
}

/* A guess, from statements that start with "import" or "from". A wrong one costs only time. */
static void find_imports(const char *code, struct ask *ask)
{
	for (const char *at = code; *at; at += strcspn(at, "\n;")) {
		at += strspn(at, "\n; \t");
		bool several = starts_with(at, "import ");

		if (!several && !starts_with(at, "from "))
			continue;
		at += strcspn(at, " ");
		do {
			const char *name = at += strspn(at, ", \t");

			while (isalnum((unsigned char)*at) || *at == '_')
				at++;
			note_import(ask, name, (size_t)(at - name));
			at += strcspn(at, ",\n;");
		} while (several && *at == ',');
	}
}

void code_prepare(struct buffer *code, struct ask *ask)
{
	SHA2_CTX hash;

	/* Of the code as it was sent, which is what the caller can compare it with. */
	SHA256Init(&hash);
	SHA256Update(&hash, (const uint8_t *)code->data, code->size);
	SHA256Final(ask->code_sha256, &hash);
	clean_up(code);
	ask->code_bytes = code->size;
	find_imports(code->data, ask);
}
