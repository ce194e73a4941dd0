#include "mcp/scripts.h"

#include "base/json_write.h"

/* Python's own runner takes a file, and hands its plots over. */
#define PYTHON_FILE "/snip/code/main.py"
#define PYTHON_COMMAND                                                                             \
	"(python=python3; [[ ${VIRTUAL_ENV-}${CONDA_PREFIX-} ]] && python=python; "                \
	"MPLBACKEND=Agg exec $python /snip/lib/python/start.py " PYTHON_FILE ")"

/* Code that is given as an argument finds modules in the working directory. */
static const struct interpreter {
	const char *language, *command;
} interpreters[] = {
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
	return same(language, "shell") || same(language, "python") || command_of(language);
}

void scripts_wrap(struct buffer *out, struct buffer *files, const char *language,
		  const struct buffer *code)
{
	if (same(language, "python")) {
		json_key(files, PYTHON_FILE);
		json_put_base64(files, code->data, code->size);
		buffer_puts(out, PYTHON_COMMAND);
		return;
	}
	if (!command_of(language)) {
		buffer_add(out, code->data, code->size);
		return;
	}
	/* Node takes no empty argument. */
	buffer_puts(out, code->size ? "(set -- '" : "(set -- '\n");
	for (size_t i = 0; i < code->size; i++)
		if (code->data[i] == '\'')
			buffer_puts(out, "'\\''");
		else
			buffer_add(out, code->data + i, 1);
	buffer_printf(out, "'; %s)", command_of(language));
}
