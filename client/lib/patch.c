/*
 * Reads the headers of a hostile patch. It takes only what snip-draft writes, in that order, and no
 * text between the parts, so that a patch cannot show one thing and do another.
 */
#include "lib/patch.h"

struct reader {
	const char *at, *end;
};

static bool take(struct reader *in, const char *word)
{
	size_t length = strlen(word);

	if ((size_t)(in->end - in->at) < length || memcmp(in->at, word, length))
		return false;
	in->at += length;
	return true;
}

static bool take_mode(struct reader *in, unsigned *mode)
{
	*mode = take(in, "100644\n")   ? BLOB_FILE
		: take(in, "100755\n") ? BLOB_PROGRAM
		: take(in, "120000\n") ? BLOB_LINK
				       : 0;
	return *mode;
}

static bool take_id(struct reader *in, struct blob_id *id)
{
	if (in->end - in->at < BLOB_ID_LENGTH)
		return false;
	memcpy(id->hex, in->at, BLOB_ID_LENGTH);
	in->at += BLOB_ID_LENGTH;
	return strspn(id->hex, "0123456789abcdef") == BLOB_ID_LENGTH;
}

/* What follows a backslash in a quoted name, or zero. */
static char take_escape(struct reader *in)
{
	static const char letters[] = "\"\\abtnvfr", meanings[] = "\"\\\a\b\t\n\v\f\r";
	char digits[4] = "";

	if (in->end - in->at < 3)
		return 0;
	const char *letter = strchr(letters, *in->at);

	if (letter) {
		in->at++;
		return meanings[letter - letters];
	}
	memcpy(digits, in->at, 3);
	in->at += 3;
	return strspn(digits, "01234567") == 3 && *digits < '4' ? (char)strtol(digits, NULL, 8) : 0;
}

/* Returns the name without `prefix`, having passed the text `after` it; or NULL. */
static char *take_name(struct reader *in, const char *prefix, const char *after)
{
	auto_buffer struct buffer name = { 0 };
	bool quoted = take(in, "\"");

	while (in->at < in->end && !strchr(quoted ? "\"\n" : " \t\n", *in->at)) {
		char byte = *in->at++;

		if (quoted && byte == '\\' && !(byte = take_escape(in)))
			return NULL;
		buffer_add(&name, &byte, 1);
	}
	if (!name.size || name.size >= PATH_MAX || (quoted && !take(in, "\"")) ||
	    !take(in, after) || !starts_with(name.data, prefix))
		return NULL;
	return must(strdup(name.data + strlen(prefix)));
}

/* A line that repeats one of the part's names. */
static bool take_again(struct reader *in, const char *word, const char *prefix, const char *path)
{
	if (!take(in, word))
		return false;
	auto_free char *name = take_name(in, path ? prefix : "", "\n");

	return name && same(name, path ? path : "/dev/null");
}

/* The lines between "diff --git" and "index". */
static bool take_kind(struct reader *in, struct patch_end *old, struct patch_end *new)
{
	if (!same(old->path, new->path))
		return take(in, "similarity index 100%\n") &&
		       take_again(in, "rename from ", "", old->path) &&
		       take_again(in, "rename to ", "", new->path);
	if (take(in, "new file mode ")) {
		free(old->path);
		old->path = NULL;
		return take_mode(in, &new->mode);
	}
	if (take(in, "deleted file mode ")) {
		free(new->path);
		new->path = NULL;
		return take_mode(in, &old->mode);
	}
	return !take(in, "old mode ") ||
	       (take_mode(in, &old->mode) && take(in, "new mode ") && take_mode(in, &new->mode) &&
		old->mode != BLOB_LINK && new->mode != BLOB_LINK);
}

static bool take_index(struct reader *in, struct patch_end *old, struct patch_end *new)
{
	if (!take(in, "index ") || !take_id(in, &old->id) || !take(in, "..") ||
	    !take_id(in, &new->id) || !old->path != same(old->id.hex, BLOB_NONE) ||
	    !new->path != same(new->id.hex, BLOB_NONE))
		return false;
	if (old->mode || new->mode)
		return take(in, "\n");
	return take(in, " ") && take_mode(in, &old->mode) && (new->mode = old->mode);
}

static bool take_part(struct reader *in, struct patch_part *part)
{
	struct patch_end *old = &part->old, *new = &part->new;

	if (!take(in, "diff --git ") || !(old->path = take_name(in, "a/", " ")) ||
	    !(new->path = take_name(in, "b/", "\n")) || !take_kind(in, old, new) ||
	    !take_index(in, old, new))
		return false;
	struct reader ahead = *in;

	if (in->at == in->end || take(&ahead, "diff --git "))
		return !old->path || !new->path || same(old->id.hex, new->id.hex);
	if (old->path && new->path && !same(old->path, new->path))
		return false;
	part->binary = take(in, "GIT binary patch\n");
	if (!part->binary &&
	    !(take_again(in, "--- ", "a/", old->path) && take_again(in, "+++ ", "b/", new->path)))
		return false;
	part->hunks = in->at;
	part->end = in->end;
	if (hunks_measure(part) < 0)
		return false;
	in->at = part->end;
	return true;
}

bool patch_path_in_git(const char *path)
{
	auto_free char *slashed = format("/%s/", path);

	return strcasestr(slashed, "/.git/");
}

static int compare_changes(const void *a, const void *b)
{
	const struct patch_change *first = a, *second = b;
	int order = strcmp(first->path, second->path);

	return order ? order : strcmp(first->change, second->change);
}

/* Lists each end of each part, and then joins a path's two into one modification. */
static int list_changes(struct patch *patch, struct buffer *why)
{
	struct patch_change *changes = must(calloc(2 * patch->part_count + 1, sizeof(*changes)));
	size_t count = 0;

	patch->changes = changes;
	for (size_t i = 0; i < patch->part_count; i++) {
		const struct patch_part *part = &patch->parts[i];

		if (part->old.path)
			changes[count++] =
				(struct patch_change){ part->old.path, "deleted", false };
		if (part->new.path)
			changes[count++] =
				(struct patch_change){ part->new.path, "added", part->binary };
	}
	qsort(changes, count, sizeof(*changes), compare_changes);
	for (size_t i = 0; i < count; i++) {
		const char *path = changes[i].path;
		const char *fault = !path_is_plain(path)      ? "is not a plain relative path"
				    : patch_path_in_git(path) ? "belongs to git"
				    : i && !compare_changes(&changes[i - 1], &changes[i])
					    ? "is changed twice"
					    : NULL;

		if (fault) {
			buffer_printf(why, "the patch is refused: %s %s", path, fault);
			return -EBADMSG;
		}
	}
	for (size_t i = 0; i < count; i++)
		if (patch->count && same(changes[patch->count - 1].path, changes[i].path))
			changes[patch->count - 1].change = "modified";
		else
			changes[patch->count++] = changes[i];
	return 0;
}

int patch_parse(const char *text, size_t size, struct patch *patch, struct buffer *why)
{
	struct reader in = { text, size ? text + size : text };

	while (in.at < in.end) {
		if (patch->part_count % 256 == 0)
			patch->parts = must(reallocarray(patch->parts, patch->part_count + 256,
							 sizeof(*patch->parts)));
		struct patch_part *part = &patch->parts[patch->part_count++];

		*part = (struct patch_part){ 0 };
		if (!take_part(&in, part)) {
			size_t line = 1;

			for (const char *at = text; at < in.at; at++)
				line += *at == '\n';
			buffer_printf(why, "the patch is refused: it is malformed at line %zu",
				      line);
			return -EBADMSG;
		}
	}
	return list_changes(patch, why);
}

void patch_free(struct patch *patch)
{
	for (size_t i = 0; i < patch->part_count; i++) {
		free(patch->parts[i].old.path);
		free(patch->parts[i].new.path);
	}
	free(patch->parts);
	free(patch->changes);
	*patch = (struct patch){ 0 };
}
