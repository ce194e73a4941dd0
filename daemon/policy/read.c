/* Reads policy files into sections and settings. Runs as root, on root's files. */
#include "policy/policy.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistr.h>

#include "policy/spelling.h"

#define MAX_LINE 4096
#define BLANKS " \t\v\f"

/* In the order of enum section_kind. */
static const char *const kinds[] = { "daemon", "defaults", "language", "tier",   "user",
				     "group",  "seccomp",  "database", "preload" };

const char *section_kind_name(enum section_kind kind)
{
	return kinds[ffs((int)kind) - 1];
}

struct reader {
	struct policy *policy;
	const char *drop_in, *rule;
	struct section *section;
	bool bad_heading; /* its lines are passed over, so that one slip is one error */
};

static struct section *add_section(struct reader *reader, enum section_kind kind, char *name,
				   const char *language)
{
	struct section heading = {
		.kind = kind,
		.name = name,
		.language = language,
		.rule = reader->rule,
		.id = kind & IN_GRANT ? policy_id(kind, name) : NO_ID,
	};

	for (char *at = name; *at && !(kind & IN_GRANT); at++)
		*at = (char)tolower((unsigned char)*at);
	return policy_open_section(reader->policy, &heading);
}

static struct section *open_section(struct reader *reader, char *heading)
{
	static char none[] = "";
	char *end = strchr(heading, ']'), *words[4] = { none, none, none, none }, *state;
	struct spelling nearest = { 0 };
	size_t count = 0;

	if (!end || !strchr("#;", end[1 + strspn(end + 1, " \t")])) {
		policy_error(reader->policy, reader->rule,
			     "a heading is [kind name], alone on its line");
		return NULL;
	}
	*end = '\0';
	for (char *word = strtok_r(heading + 1, " \t\"", &state); word && count < COUNT(words);
	     word = strtok_r(NULL, " \t\"", &state))
		words[count++] = word;

	for (size_t i = 0; i < COUNT(kinds); i++) {
		enum section_kind kind = 1 << i;
		size_t names = kind & (IN_DAEMON | IN_DEFAULTS) ? 0 : 1;

		spelling_consider(&nearest, words[0], kinds[i]);
		if (strcasecmp(words[0], kinds[i]) != 0)
			continue;
		if ((count == 1 + names || (kind == IN_TIER && count == 3)) &&
		    (!names || spelling_is_name(words[1])))
			return add_section(reader, kind, words[1], words[2]);
		policy_error(reader->policy, reader->rule, "[%s] takes %s", kinds[i],
			     names ? "one name, of " SPELLING_OF_NAMES : "no name");
		return NULL;
	}
	policy_error(reader->policy, reader->rule, "unknown kind of section '%s'%s", words[0],
		     spelling_hint(&nearest));
	return NULL;
}

static int find_key(struct reader *reader, const char *name)
{
	const char *kind = section_kind_name(reader->section->kind);
	const struct key_type *elsewhere = NULL;
	struct spelling nearest = { 0 };

	for (int key = 0; key < KEY_COUNT; key++) {
		bool here = policy_keys[key].sections & reader->section->kind;

		if (here)
			spelling_consider(&nearest, name, policy_keys[key].name);
		if (strcasecmp(name, policy_keys[key].name) != 0)
			continue;
		if (here)
			return key;
		elsewhere = &policy_keys[key];
	}
	if (elsewhere)
		policy_error(reader->policy, reader->rule, "'%s' belongs in [%s], not in [%s]",
			     name,
			     section_kind_name(elsewhere->sections & IN_TIER ? IN_TIER
									     : elsewhere->sections),
			     kind);
	else
		policy_error(reader->policy, reader->rule, "unknown key '%s' in [%s]%s", name, kind,
			     spelling_hint(&nearest));
	return -ENOENT;
}

static void add_setting(struct reader *reader, char *name, const char *text)
{
	struct policy *policy = reader->policy;

	if (!reader->section) {
		if (!reader->bad_heading)
			policy_error(policy, reader->rule, "'%s' stands before any [section]",
				     name);
		return;
	}

	struct setting *setting = policy_alloc(policy, sizeof(*setting));
	size_t length = strlen(name);
	setting->append = length && name[length - 1] == '+';
	for (length -= setting->append; length && isblank((unsigned char)name[length - 1]);)
		length--;
	name[length] = '\0';
	if (reader->section->kind & IN_GRANT && strncasecmp(name, "tiers.", 6) == 0) {
		setting->language = policy_format(policy, "%s", name + 6);
		name[5] = '\0';
	}

	int key = find_key(reader, name);
	if (key < 0)
		return;
	if (setting->append && policy_keys[key].type < NAMES)
		policy_error(policy, reader->rule,
			     "'%s' is not a list, so it takes = and not +=", name);
	setting->key = (enum key)key;
	setting->drop_in = reader->drop_in;
	setting->value.rule = reader->rule;
	setting->value.text = policy_format(policy, "%s", text);
	value_parse(policy, setting->key, &setting->value);

	struct section *section = reader->section;
	*(section->last_setting ? &section->last_setting->next : &section->settings) = setting;
	section->last_setting = setting;
}

static char *trim(char *text)
{
	for (size_t length = strlen(text); length && isspace((unsigned char)text[length - 1]);)
		text[--length] = '\0';
	return text + strspn(text, BLANKS);
}

/* A comment starts after a blank, or in place of the value. */
static void read_setting(struct reader *reader, char *line)
{
	for (char *mark = line; (mark = strpbrk(mark + 1, "#;"));) {
		if (isspace((unsigned char)mark[-1])) {
			*mark = '\0';
			break;
		}
	}

	char *value = line, *name = strsep(&value, "=:");
	if (value)
		add_setting(reader, trim(name), strchr("#;", *value) ? "" : trim(value));
	else
		policy_error(
			reader->policy, reader->rule,
			"expected 'key = value' or a [section]; continue a list with 'key +='");
}

static void read_line(struct reader *reader, char *line, size_t length)
{
	if (strlen(line) != length) {
		policy_error(reader->policy, reader->rule, "a NUL byte: save the file as UTF-8");
		return;
	}
	/* Text that is pasted from a page brings no-break spaces. */
	for (char *at = line; (at = strstr(at, "\u00A0"));)
		at[0] = at[1] = ' ';
	while (length && isspace((unsigned char)line[length - 1]))
		line[--length] = '\0';
	while (starts_with(line += strspn(line, BLANKS), "\uFEFF"))
		line += strlen("\uFEFF");

	if (strchr(line, '\r')) {
		policy_error(reader->policy, reader->rule,
			     "lines must end with LF or CRLF, not CR");
	} else if (strchr("#;", *line)) {
		return;
	} else if (length > MAX_LINE) {
		policy_error(reader->policy, reader->rule,
			     "the line is longer than %d bytes; continue a list with +=", MAX_LINE);
	} else if (u8_check((const uint8_t *)line, strlen(line))) {
		policy_error(reader->policy, reader->rule, "the line is not UTF-8");
	} else if (*line == '[') {
		reader->section = open_section(reader, line);
		reader->bad_heading = !reader->section;
	} else {
		read_setting(reader, line);
	}
}

/* Whoever can write a directory above can replace the file, unless that directory is sticky. */
static void check_only_root_writes(struct policy *policy, const char *path, const char *real)
{
	auto_free char *copy = must(strdup(real));
	bool above = false;
	struct stat st;

	for (char *at = copy; stat(at, &st) == 0; at = dirname(at), above = true) {
		bool shared = st.st_mode & S_IWOTH || (st.st_mode & S_IWGRP && st.st_gid != 0);

		if (st.st_uid != 0 || (shared && !(above && st.st_mode & S_ISVTX))) {
			policy_error(policy, path, "others than root can write %s", at);
			return;
		}
		if (same(at, "/"))
			return;
	}
	policy_error(policy, path, "%s", strerror(errno));
}

static void read_file(struct policy *policy, const struct policy_source *source, const char *path,
		      bool drop_in)
{
	struct reader reader = { .policy = policy, .drop_in = drop_in ? path : NULL };
	auto_free char *line = NULL;
	size_t capacity = 0;
	ssize_t length;
	/* What is checked is what is read, even if someone could change a link on the way. */
	auto_free char *real = realpath(path, NULL);

	if (real && source->only_root_writes)
		check_only_root_writes(policy, path, real);
	FILE *file = real ? fopen(real, "re") : NULL;
	for (unsigned number = 1; file && (length = getline(&line, &capacity, file)) > 0;
	     number++) {
		reader.rule = policy_format(policy, "%s:%u", path, number);
		read_line(&reader, line, (size_t)length);
	}
	if (!file || ferror(file))
		policy_error(policy, path, "%s", strerror(errno));
	if (file)
		(void)fclose(file);
}

static void read_directory(struct policy *policy, const struct policy_source *source,
			   const char *dir, bool drop_in)
{
	auto_free struct dirent **entries = NULL;
	int count = scandir(dir, &entries, NULL, alphasort);

	if (count < 0 && !(errno == ENOENT && drop_in && source->optional))
		policy_error(policy, dir, "%s", strerror(errno));
	auto_free char *real = source->only_root_writes ? realpath(dir, NULL) : NULL;
	if (real)
		check_only_root_writes(policy, dir, real);
	for (int i = 0; i < count; i++) {
		auto_free struct dirent *entry = entries[i];
		const char *path = policy_format(policy, "%s/%s", dir, entry->d_name);

		if (fnmatch("*.conf", entry->d_name, FNM_PERIOD) == 0) {
			read_file(policy, source, path, drop_in);
		} else if (drop_in && entry->d_name[0] != '.') {
			struct unread *file = policy_alloc(policy, sizeof(*file));

			*file = (struct unread){ policy->unread, path };
			policy->unread = file;
		}
	}
}

void policy_read(struct policy *policy, const struct policy_source *source)
{
	read_directory(policy, source, source->shipped, false);
	for (const char *const *dir = source->drop_ins; *dir; dir++)
		read_directory(policy, source, *dir, true);
}
