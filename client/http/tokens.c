#include "http/tokens.h"

#include <err.h>
#include <fcntl.h>
#include <nettle/memops.h>

#include "base/buffer.h"

#define MAX_FILE_BYTES (64 * KIB)
#define MAX_TOKENS 64
#define MIN_LENGTH 16
/* Those of a bearer token in RFC 6750. A URL's path may hold them as they are. */
#define TOKEN_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~+/="
#define BLANKS " \t"

static struct buffer file;
static const char *tokens[MAX_TOKENS];
static size_t token_count;

static void read_file(const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	int n = fd < 0 ? -errno : 1;

	while (n > 0 && file.size <= MAX_FILE_BYTES)
		n = buffer_read(&file, fd, MAX_FILE_BYTES);
	if (n < 0)
		errx(EXIT_FAILURE, "read %s: %s", path, strerror(-n));
	if (n > 0)
		errx(EXIT_FAILURE, "%s: a token file holds at most 64 KiB", path);
	if (file.size && strlen(file.data) != file.size)
		errx(EXIT_FAILURE, "%s holds NUL bytes: save it as UTF-8", path);
}

static void take_line(char *line, const char *path, unsigned number)
{
	char *token = line + strspn(line, BLANKS);
	size_t length = strspn(token, TOKEN_CHARACTERS), blanks = strspn(token + length, BLANKS);
	char after = token[length + blanks];

	if (*token == '\0' || *token == '#')
		return;
	if (after != '\0' && !(after == '#' && blanks))
		errx(EXIT_FAILURE, "%s:%u: a token may hold only letters, digits and -._~+/=", path,
		     number);
	if (length < MIN_LENGTH)
		errx(EXIT_FAILURE,
		     "%s:%u: a token needs at least %d characters: make one with 'openssl rand "
		     "-hex 32'",
		     path, number, MIN_LENGTH);
	if (token_count == MAX_TOKENS)
		errx(EXIT_FAILURE, "%s:%u: there may be at most %d tokens", path, number,
		     MAX_TOKENS);
	token[length] = '\0';
	tokens[token_count++] = token;
}

void tokens_load(const char *path)
{
	read_file(path);

	char *rest = file.data;
	if (rest && starts_with(rest, "\uFEFF"))
		rest += strlen("\uFEFF");
	for (unsigned number = 1; rest; number++) {
		bool crlf = starts_with(rest + strcspn(rest, "\r\n"), "\r\n");

		take_line(strsep(&rest, "\r\n"), path, number);
		if (crlf)
			rest++;
	}
	if (token_count == 0)
		errx(EXIT_FAILURE, "%s holds no token: make one with 'openssl rand -hex 32'", path);
}

bool tokens_admit(const char *given, size_t size)
{
	bool admitted = false;

	for (size_t i = 0; i < token_count; i++)
		admitted |= strlen(tokens[i]) == size && memeql_sec(tokens[i], given, size);
	return admitted;
}
