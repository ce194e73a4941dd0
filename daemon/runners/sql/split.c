#include "runners/sql/split.h"

#include "base/util.h"

#include <ctype.h>

static bool in_word(char byte)
{
	return isalnum((uint8_t)byte) || byte == '_' || (uint8_t)byte >= 0x80;
}

static char *past_tag(char *text, const char *tag, size_t size)
{
	auto_free char *wanted = must(strndup(tag, size));
	char *found = strstr(text, wanted);

	return found ? found + size : text + strlen(text);
}

static char *past_comment(char *at, bool *closed)
{
	*closed = true;
	if (starts_with(at, "--"))
		return at + strcspn(at, "\r\n");
	int depth = 0;
	char *end = at;
	while (*end && (depth || starts_with(end, "/*"))) {
		int step = starts_with(end, "/*") - starts_with(end, "*/");

		depth += step;
		end += step ? 2 : 1;
	}
	*closed = depth == 0;
	return end;
}

static char *past_quotes(char *at, bool backslashes)
{
	char quote = *at++;

	for (; *at && (*at != quote || at[1] == quote); at++)
		if (at[1] && (*at == quote || (backslashes && *at == '\\')))
			at++;
	return *at ? at + 1 : at;
}

/* Steps over one comment, quoted text or word, or else one byte. */
static char *past_token(char *at)
{
	bool closed;
	char *end = past_comment(at, &closed);

	if (end != at)
		return end;
	if (*at == '\'' || *at == '"')
		return past_quotes(at, false);
	if (tolower((uint8_t)*at) == 'e' && at[1] == '\'')
		return past_quotes(at + 1, true);
	for (end++; in_word(*at) && (in_word(*end) || *end == '$');)
		end++;
	if (*at != '$' || isdigit((uint8_t)*end))
		return end;
	while (in_word(*end))
		end++;
	return *end == '$' ? past_tag(end + 1, at, (size_t)(end + 1 - at)) : end;
}

char *split_statement(char **rest)
{
	char *at = *rest;
	bool closed;

	/* A comment that never ends is left for the engine to refuse. */
	while (isspace((uint8_t)*at) || (past_comment(at, &closed) != at && closed))
		at = past_token(at);
	char *statement = *at ? at : NULL;
	while (*at && *at != ';')
		at = past_token(at);
	*rest = *at ? at + 1 : at;
	*at = '\0';
	return statement;
}
