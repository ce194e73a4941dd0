/* A policy's lifetime, and looking things up in one. */
#include "policy/policy.h"

#include <grp.h>
#include <pwd.h>
#include <search.h>
#include <stdarg.h>
#include <strings.h>

#include "base/units.h"

/*
 * A policy has thousands of parts. Allocated singly during a reload, they would fill the gaps
 * between the jobs of that moment, and keep all those pages. A sanitizer must see each by itself.
 */
#ifdef __SANITIZE_ADDRESS__
static const size_t block_bytes = 0;
#else
static const size_t block_bytes = 64 * KIB;
#endif

static void *add_block(struct policy *policy, size_t size)
{
	void **block = must(calloc(1, sizeof(void *) + size));

	*block = policy->blocks;
	policy->blocks = block;
	return block + 1;
}

void *policy_alloc(struct policy *policy, size_t size)
{
	if (size >= block_bytes)
		return add_block(policy, size);
	size = roundup(size, sizeof(void *));
	if (size >= policy->room_bytes)
		policy->room = add_block(policy, policy->room_bytes = block_bytes);
	policy->room_bytes -= size;
	return policy->room + policy->room_bytes;
}

const char *policy_format(struct policy *policy, const char *pattern, ...)
{
	auto_free char *text = NULL;
	va_list args;

	va_start(args, pattern);
	int size = vasprintf(&text, pattern, args);
	va_end(args);
	must(size < 0 ? NULL : text);
	return memcpy(policy_alloc(policy, (size_t)size + 1), text, (size_t)size);
}

void policy_error(struct policy *policy, const char *rule, const char *pattern, ...)
{
	char text[1024];
	va_list args;

	va_start(args, pattern);
	(void)vsnprintf(text, sizeof(text), pattern, args);
	va_end(args);
	/* One line may spoil many profiles. */
	const char *line = policy_format(policy, "%s: error: %s", rule, printable(text));
	if (policy->errors++ == 0 || !same(line, policy->last_error))
		(void)fprintf(stderr, "%s\n", line);
	policy->first_error = policy->first_error ?: line;
	policy->last_error = line;
}

struct policy *policy_ref(struct policy *policy)
{
	policy->references++;
	return policy;
}

void policy_unref(struct policy *policy)
{
	if (!policy || --policy->references)
		return;
	tdestroy(policy->section_tree, free_nothing);
	while (policy->blocks) {
		void **block = policy->blocks;

		policy->blocks = *block;
		free(block);
	}
	free(policy);
}

/* A user or group is one section, whether by name or by number. */
static int compare_headings(const void *left, const void *right)
{
	const struct section *a = left, *b = right;

	if (a->kind != b->kind)
		return a->kind < b->kind ? -1 : 1;
	if (a->id != NO_ID || b->id != NO_ID)
		return (a->id > b->id) - (a->id < b->id);
	if (a->kind & IN_GRANT)
		return strcmp(a->name, b->name);
	return strcasecmp(a->name, b->name) ?: strcasecmp(a->language, b->language);
}

struct section *policy_open_section(struct policy *policy, const struct section *heading)
{
	struct section **found = tfind(heading, &policy->section_tree, compare_headings);

	if (found)
		return *found;
	struct section *section = policy_alloc(policy, sizeof(*section));
	*section = *heading;
	section->name = policy_format(policy, "%s", heading->name);
	section->language = policy_format(policy, "%s", heading->language);
	must(tsearch(section, &policy->section_tree, compare_headings));
	*(policy->last_section ? &policy->last_section->next : &policy->sections) = section;
	return policy->last_section = section;
}

struct section *policy_section(const struct policy *policy, enum section_kind kind,
			       const char *name, const char *language)
{
	struct section key = {
		.kind = kind, .name = name, .language = language ?: "", .id = NO_ID
	};
	struct section **found = tfind(&key, &policy->section_tree, compare_headings);

	return found ? *found : NULL;
}

const struct section *policy_language(const struct policy *policy, const char *name)
{
	const struct section *yielding = NULL;
	bool extension = *name == '.';

	FOR_EACH_SECTION(language, policy, IN_LANGUAGE) {
		if (strcasecmp(language->name, name) != 0 &&
		    !value_find(&language->values[extension ? KEY_EXTENSIONS : KEY_ALIASES],
				name + extension))
			continue;
		if (!language->values[KEY_YIELDS].number)
			return language;
		yielding = yielding ?: language;
	}
	return yielding;
}

const struct section *policy_named_by(const struct policy *policy, const struct section *section,
				      enum key key)
{
	const struct value *name = &section->values[key];

	return name->count ? policy_language(policy, name->text) : NULL;
}

bool policy_are_siblings(const struct policy *policy, const struct section *a,
			 const struct section *b)
{
	const struct section *parent = policy_named_by(policy, a, KEY_EXTENDS);

	return parent && a != b && policy_named_by(policy, b, KEY_EXTENDS) == parent;
}

const struct profile *policy_profile(const struct policy *policy, const struct section *language,
				     const struct section *tier)
{
	const struct section *engine = policy_named_by(policy, language, KEY_ENGINE);

	for (const struct profile *profile = policy->profiles; profile; profile = profile->next)
		if (profile->language == (engine ? engine : language) && profile->tier == tier)
			return profile;
	return NULL;
}

const struct item *value_find(const struct value *list, const char *text)
{
	FOR_EACH_ITEM(item, list)
		if (strcasecmp(item->text, text) == 0)
			return item;
	return NULL;
}

bool value_mentions(const struct value *words, const char *mark)
{
	FOR_EACH_ITEM(word, words)
		if (strstr(word->text, mark))
			return true;
	return false;
}

id_t policy_id(enum section_kind kind, const char *name)
{
	uint64_t number;

	if (parse_number(name, 1, &number) == 0)
		return number < NO_ID ? (id_t)number : NO_ID;
	if (kind == IN_USER) {
		const struct passwd *user = getpwnam(name);

		return user ? user->pw_uid : NO_ID;
	}
	const struct group *group = getgrnam(name);
	return group ? group->gr_gid : NO_ID;
}
