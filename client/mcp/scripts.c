#include "mcp/scripts.h"

/* Code that is given as an argument finds modules in the working directory. */
static const struct interpreter {
	const char *language, *command;
} interpreters[] = {
	{ "python", "[[ ${VIRTUAL_ENV-}${CONDA_PREFIX-} ]] && exec python -c \"$1\"; "
		    "exec python3 -c \"$1\"" },
	{ "javascript", "node --input-type=commonjs --check <<<\"$1\" 2>/dev/null && "
			"exec node --eval=\"$1\"; exec node --input-type=module --eval=\"$1\"" },
	{ "typescript", "exec bun --no-install --eval=\"$1\"" },
	{ "ruby", "exec ruby -e \"$1\"" },
	{ "perl", "exec perl -e \"$1\"" },
	{ "lua", "exec \"$(type -P lua5.4 || echo lua)\" -e \"$1\"" },
};

static const char *command_of(const char *language)
{
	for (size_t i = 0; i < COUNT(interpreters); i++)
		if (same(interpreters[i].language, language))
			return interpreters[i].command;
	return NULL;
}

bool scripts_can_run(const char *language)
{
	return same(language, "shell") || command_of(language);
}

void scripts_wrap(struct buffer *out, const char *language, const struct buffer *code)
{
	if (!command_of(language)) {
		buffer_add(out, code->data, code->size);
		return;
	}
	/* Node takes no empty argument, and a space would indent Python. */
	buffer_puts(out, code->size ? "(set -- '" : "(set -- '\n");
	for (size_t i = 0; i < code->size; i++)
		if (code->data[i] == '\'')
			buffer_puts(out, "'\\''");
		else
			buffer_add(out, code->data + i, 1);
	buffer_printf(out, "'; %s)", command_of(language));
}
