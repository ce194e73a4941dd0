/* The fortified header has an fgets() of its own. */
#undef _FORTIFY_SOURCE

#include "runners/sql/sqlite_input.h"

#include "base/util.h"

static char
	command[64]; /* a line feed and the start of the latest line, if that began with a dot */
static bool is_inside_line, is_redirected;

void sqlite_input_reset(void)
{
	*command = '\0';
	is_inside_line = is_redirected = false;
}

/* The shell takes any start of a command's name that is long enough. */
static bool command_is(const char *name, size_t shortest)
{
	const char *word = command + strlen("\n.");

	word += strspn(word, " \t");
	size_t size = strcspn(word, " \t");
	return *command && size >= shortest && !strncmp(word, name, size);
}

static char *note(char *piece)
{
	if (piece && !is_inside_line) {
		int size = (int)MIN(strcspn(piece, "\r\n"), sizeof(command) - 2);

		*command = '\0';
		if (*piece == '.')
			FORMAT(command, "\n%.*s", size, piece);
		is_redirected |= command_is("once", 1) || command_is("output", 1) ||
				 command_is("excel", 3) || command_is("www", 3);
	}
	is_inside_line = piece && !strchr(piece, '\n');
	return piece;
}

char *fgets(char *line, int size, FILE *stream)
{
	return note(fgets_unlocked(line, size, stream));
}

/* What a fortified shell may call instead. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): glibc's name */
char *__fgets_chk(char *line, size_t room, int size, FILE *stream);

char *__fgets_chk(char *line, size_t room, int size, FILE *stream)
{
	return note(fgets_unlocked(line, (int)MIN((size_t)size, room), stream));
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

enum query_origin sqlite_input_origin(const char *sql)
{
	/* The last line of a statement may begin with a dot too. */
	if (*command && strstr(sql, command))
		*command = '\0';
	if (!*command)
		return FROM_SNIPPET;
	bool lists =
		command_is("tables", 2) || command_is("indexes", 2) || command_is("indices", 2);
	return lists && !is_redirected ? FROM_LISTING : FROM_COMMAND;
}
