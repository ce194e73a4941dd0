#include "snipctl/suite.h"

#include <fcntl.h>
#include <fts.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistr.h>

#include "base/json_write.h"
#include "base/units.h"
#include "lib/connection.h"
#include "lib/request.h"
#include "lib/screen.h"
#include "lib/windows.h"

/* A file of UTF-16 may shrink to half. */
#define LARGEST_FILE (2 * CONNECTION_MAX_LINE)

/* Notepad adds .txt to a name unasked, and Explorer then hides it. */
static const struct ending {
	const char *text;
	bool answer;
} endings[] = {
	{ ".in", false },     { ".out", true },     { ".ans", true },
	{ ".in.txt", false }, { ".out.txt", true }, { ".ans.txt", true },
};

static const struct ending *ending_of(const FTSENT *entry)
{
	for (const struct ending *ending = endings; ending < endings + COUNT(endings); ending++) {
		size_t length = strlen(ending->text);

		if (entry->fts_namelen > length &&
		    strcasecmp(entry->fts_name + entry->fts_namelen - length, ending->text) == 0)
			return ending;
	}
	return NULL;
}

/* Adds a file as half of a case. Its name starts `skip` bytes into its path. */
static void add_half(struct suite *suite, const FTSENT *entry, size_t skip)
{
	const struct ending *ending = ending_of(entry);

	if (!ending)
		return;
	if (entry->fts_info != FTS_F)
		die("%s is %s", entry->fts_path,
		    entry->fts_info == FTS_SLNONE ? "a link to nothing" : "not a regular file");
	if ((uint64_t)entry->fts_statp->st_size > LARGEST_FILE)
		die("%s is too large: a case must fit in one request, of %s", entry->fts_path,
		    size_text(CONNECTION_MAX_LINE).text);
	/* It doubles whenever the count is a power of two. */
	if ((suite->count & (suite->count - 1)) == 0)
		suite->cases = must(
			reallocarray(suite->cases, 2 * suite->count + 1, sizeof(*suite->cases)));

	struct test_case *half = &suite->cases[suite->count++];
	const char *name = entry->fts_path + skip;
	*half = (struct test_case){ .name = must(
					    strndup(name, strlen(name) - strlen(ending->text))) };
	*(ending->answer ? &half->answer : &half->input) = must(strdup(entry->fts_path));
}

/* Links are followed, as problem packages use them to share a case between groups. */
static void walk(struct suite *suite, const char *folder)
{
	auto_free char *top = format("%s%s", folder, *basename(folder) ? "/" : "");
	FTS *tree = fts_open((char *[]){ top, NULL }, FTS_LOGICAL, NULL);

	if (!tree)
		die("read %s: %s", folder, strerror(errno));
	for (FTSENT *entry; (entry = fts_read(tree));) {
		if (entry->fts_level > FTS_ROOTLEVEL && entry->fts_name[0] == '.')
			fts_set(tree, entry, FTS_SKIP);
		else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS ||
			 entry->fts_info == FTS_ERR)
			die("read %s: %s", entry->fts_path, strerror(entry->fts_errno));
		else if (entry->fts_info == FTS_DC)
			die("%s leads back to a folder that holds it", entry->fts_path);
		else if (entry->fts_info != FTS_D && entry->fts_info != FTS_DP)
			add_half(suite, entry, strlen(top));
	}
	if (errno)
		die("read %s: %s", folder, strerror(errno));
	fts_close(tree);
}

static int compare_halves(const void *a, const void *b)
{
	const struct test_case *first = a, *second = b;

	return strverscmp(first->name, second->name)
		       ?: strcmp(first->input ?: first->answer, second->input ?: second->answer);
}

/* Takes over what `half` holds. */
static void join(struct test_case *whole, const struct test_case *half)
{
	char *path = half->input ?: half->answer;
	char **place = half->input     ? &whole->input
		       : whole->answer ? &whole->second_answer
				       : &whole->answer;

	if (*place)
		die("%s and %s are the same part of one case; remove one", *place, path);
	*place = path;
	free(half->name);
}

static void check_pairs(const struct suite *suite)
{
	size_t lonely = 0;

	for (const struct test_case *c = suite->cases; c < suite->cases + suite->count; c++) {
		if ((c->input && c->answer) || ++lonely > 10)
			continue;
		if (c->input)
			note("%s has no answer: expected %s.out or %s.ans beside it", c->input,
			     basename(c->name), basename(c->name));
		else
			note("%s has no input: expected %s.in beside it", c->answer,
			     basename(c->name));
	}
	if (lonely)
		die("nothing ran, as %zu of the cases %s no pair", lonely,
		    lonely == 1 ? "has" : "have");
}

void suite_find(struct suite *suite, const char *folder)
{
	auto_close int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	size_t last = 0;

	if (fd < 0)
		die("open the folder %s: %s", folder, strerror(errno));
	walk(suite, folder);
	if (suite->count == 0)
		die("%s holds no cases: expected NAME.in, with NAME.out or NAME.ans", folder);
	qsort(suite->cases, suite->count, sizeof(*suite->cases), compare_halves);
	for (size_t i = 1; i < suite->count; i++) {
		if (same(suite->cases[last].name, suite->cases[i].name))
			join(&suite->cases[last], &suite->cases[i]);
		else
			suite->cases[++last] = suite->cases[i];
	}
	suite->count = last + 1;
	check_pairs(suite);
}

static void load(struct suite *suite, const char *path, struct buffer *data)
{
	source_read(path, LARGEST_FILE, data);
	if (!suite->binary)
		suite->converted |= windows_to_unix(data);
}

/* Text goes as a string, which is shorter than base64 unless it is mostly line ends. */
static void add_data(struct buffer *out, const char *key, const struct buffer *data)
{
	auto_free char *twin = format("%s_base64", key);

	if (is_plain_text(data->data, data->size) && !u8_check((uint8_t *)data->data, data->size)) {
		json_key(out, key);
		json_put_string(out, data->data, data->size);
	} else {
		json_key(out, twin);
		json_put_base64(out, data->data, data->size);
	}
}

size_t suite_encode(struct suite *suite, size_t index, struct buffer *out)
{
	auto_buffer struct buffer data = { 0 }, second = { 0 };
	const struct test_case *c = &suite->cases[index];

	json_add_raw(out, NULL, "{");
	load(suite, c->input, &data);
	add_data(out, "stdin", &data);

	size_t input_size = data.size;
	buffer_free(&data);
	load(suite, c->answer, &data);
	if (c->second_answer) {
		load(suite, c->second_answer, &second);
		if (data.size != second.size || memcmp(data.data, second.data, data.size) != 0)
			die("%s and %s differ; remove the one that is not the answer", c->answer,
			    c->second_answer);
	}
	add_data(out, "expected", &data);
	buffer_puts(out, "}");
	return input_size + data.size;
}

void suite_free(struct suite *suite)
{
	for (struct test_case *c = suite->cases; c < suite->cases + suite->count; c++) {
		free(c->name);
		free(c->input);
		free(c->answer);
		free(c->second_answer);
	}
	free(suite->cases);
}
