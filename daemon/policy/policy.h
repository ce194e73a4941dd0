/* Loaded policy. It runs as root, on files that only root may write, and never changes after. */
#pragma once

#include "policy/keys.h"

#include <linux/filter.h>
#include <sys/types.h>

/* A `rule` is always "file:line". */
struct item {
	const char *text;
	const char *rule;
};

struct value {
	const char *rule; /* NULL if the key is not set */
	const char *text;
	uint64_t number;
	struct item *items; /* a NAME counts as a list of one */
	size_t count;
	size_t room;   /* how many fit in `items`; 0 while those are one line's own */
	unsigned rank; /* higher for a value that was applied later */
};

#define FOR_EACH_ITEM(each, value)                                                                 \
	for (const struct item *each = (value)->items;                                             \
	     (each) && (each) < (value)->items + (value)->count; (each)++)

/* One line of a file. */
struct setting {
	struct setting *next;
	enum key key;
	const char *language; /* of `tiers.LANGUAGE` */
	bool append;
	struct value value;
	const char *drop_in; /* its file, unless that is a shipped one */
	const struct setting *shadow;
	bool effective;
};

/* All the lines under one heading, in whichever files it appears. */
struct section {
	struct section *next;
	enum section_kind kind;
	const char *name, *language, *rule;
	id_t id; /* of a user or group; NO_ID if there is none by that name */
	struct setting *settings, *last_setting;
	struct value values[KEY_COUNT];
};

#define FOR_EACH_SECTION(each, policy, kinds)                                                      \
	for (struct section *each = (policy)->sections; (each); (each) = (each)->next)             \
		if ((each)->kind & (kinds))

struct filter {
	struct filter *next;
	const struct value *lists;
	uint32_t otherwise;
	struct sock_fprog program;
};

#define MAX_LAYERS 6

/* The rules for one language in one tier. */
struct profile {
	struct profile *next;
	const struct section *language, *tier;
	const struct section *layers[MAX_LAYERS]; /* from the weakest up; any may be NULL */
	struct value values[KEY_COUNT];
	const struct filter *filter, *wall;
	const char *code_file; /* such as "main.py" */
	enum key command;      /* the key that says what its sandboxes run */

	/* The rules for its `compile` or `syntax`, and for making the files that it is shown. */
	const struct profile *compiler, *preparer;
};

/* A file among the drop-ins that is none. */
struct unread {
	const struct unread *next;
	const char *path;
};

struct policy {
	unsigned references, errors;
	const char *first_error, *last_error;
	const struct unread *unread;
	void **blocks; /* everything allocated for it */
	char *room;    /* the unused part of one of them */
	size_t room_bytes;
	struct section *sections, *last_section;
	void *section_tree; /* the same, for tsearch */
	struct profile *profiles;
	struct filter *filters;
	const struct value *daemon;
	bool has_unknown_users; /* a drop-in's [user] section, whose name was not found */
	const struct filter *front_filter, *init_filter, *proxy_filter;
	uint8_t named_calls[MAX_CALL_NUMBER / 8]; /* those refused with EPERM, and not ENOSYS */
};

struct policy_source {
	const char *shipped;
	const char *const *drop_ins; /* NULL-terminated */
	bool optional;               /* the drop-in directory need not exist */
	bool only_root_writes;
};

#define POLICY_ERROR_SIZE 512

/* Reports every error on stderr, and then returns NULL. `error` gets the first, or "". */
struct policy *policy_load(const struct policy_source *source, char error[POLICY_ERROR_SIZE]);
struct policy *policy_ref(struct policy *policy);
void policy_unref(struct policy *policy);

/* Not for users and groups. Ignores case. `language` is NULL except for `[tier NAME LANGUAGE]`. */
struct section *policy_section(const struct policy *policy, enum section_kind kind,
			       const char *name, const char *language);

/* By name, alias or ".extension". One that `yields` is found only if no other is. */
const struct section *policy_language(const struct policy *policy, const char *name);

/* The language that a key such as `engine` or `extends` names, or NULL if it is not set. */
const struct section *policy_named_by(const struct policy *policy, const struct section *section,
				      enum key key);

/* True of two different languages that extend the same one. */
bool policy_are_siblings(const struct policy *policy, const struct section *a,
			 const struct section *b);

/* NULL if the language may not use the tier. A language with an `engine` gives that one's. */
const struct profile *policy_profile(const struct policy *policy, const struct section *language,
				     const struct section *tier);

/* The item that equals `text`, ignoring case. */
const struct item *value_find(const struct value *list, const char *text);

/* True if one of the words holds `mark`, such as "{program}". */
bool value_mentions(const struct value *words, const char *mark);

/* The id of a user or group, given by name or number. */
id_t policy_id(enum section_kind kind, const char *name);

/* For the rest of this folder. */
void *policy_alloc(struct policy *policy, size_t size);
const char *policy_format(struct policy *policy, const char *pattern, ...) printf_like(2);
void policy_error(struct policy *policy, const char *rule, const char *pattern, ...) printf_like(3);
/* The section with the same heading, which is added if it is new. */
struct section *policy_open_section(struct policy *policy, const struct section *heading);
void policy_read(struct policy *policy, const struct policy_source *source);
void policy_give_way(struct policy *policy);
void profile_derive(struct policy *policy, struct profile *profile);
void policy_resolve(struct policy *policy);
void value_parse(struct policy *policy, enum key key, struct value *value);
const char *section_kind_name(enum section_kind kind);
