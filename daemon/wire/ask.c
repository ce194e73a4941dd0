/*
 * The fields of a request that the monitor sees. This one table has the front parse them and show
 * their limits, and the monitor check, default, audit and keep them for a session.
 */
#include "wire/ask.h"

#define EXEC (1U << OP_EXEC)
#define AT(member) .offset = offsetof(struct ask, member), .size = sizeof(((struct ask *)0)->member)
#define LIMIT(member, usual_key, ceiling_key, per)                                                 \
#member, FIELD_COUNT, EXEC, AT(member), .usual = (usual_key), .ceiling = (ceiling_key),    \
						.unit = (per), .excess = CAUSE_OVER_CEILING
#define MEASURE(member, key, cause)                                                                \
#member, FIELD_COUNT, 0, AT(member), .usual = (key), .ceiling = (key), .unit = 1,          \
					     .excess = (cause)

const struct field ask_fields[] = {
	{ "language", FIELD_NAME, EXEC | 1U << OP_POLICY | 1U << PART_CHECKER, AT(language),
	  .audited = true },
	{ "tier", FIELD_NAME, EXEC | 1U << OP_POLICY, AT(tier), .kept = true, .audited = true },
	{ "workspace", FIELD_WORKSPACE, EXEC, AT(workspace), .kept = true, .audited = true },
	{ "cwd", FIELD_CWD, EXEC, AT(cwd), .kept = true },
	{ "mounts", FIELD_MOUNTS, EXEC, AT(mounts), .kept = true, .audited = true },
	{ "database", FIELD_DATABASE, EXEC, AT(database), .kept = true, .audited = true },
	{ "database", FIELD_DERIVED, 0, AT(database_path), .kept = true, .audited = true },
	{ "session", FIELD_SESSION, EXEC | 1U << OP_SESSION_CLOSE, AT(session), .audited = true },
	{ "user", FIELD_USER,
	  1U << OP_INFO | 1U << OP_POLICY | 1U << OP_SESSION_LIST | 1U << OP_SESSION_CLOSE,
	  AT(user) },
	{ "checkpoint", FIELD_SESSION, EXEC, AT(checkpoint) },
	{ "restore", FIELD_SESSION, EXEC, AT(restore) },
	{ "format", FIELD_NAME, EXEC, AT(format) },
	{ "imports", FIELD_DERIVED, 0, AT(imports) },
	{ LIMIT(timeout_ms, KEY_TIMEOUT, KEY_MAX_TIMEOUT, 1) },
	{ LIMIT(cpu_limit_ms, KEY_CPU_LIMIT, KEY_CPU_LIMIT, 1) },
	{ LIMIT(memory_mb, KEY_MEMORY, KEY_MAX_MEMORY, MIB) },
	{ LIMIT(compile_timeout_ms, KEY_COMPILE_TIMEOUT, KEY_MAX_COMPILE_TIMEOUT, 1) },
	{ MEASURE(code_bytes, KEY_MAX_CODE, CAUSE_TOO_MUCH_CODE) },
	{ MEASURE(file_count, KEY_MAX_FILES, CAUSE_TOO_MANY_FILES) },
	{ MEASURE(file_bytes, KEY_MAX_FILES_SIZE, CAUSE_TOO_MANY_FILE_BYTES) },
	{ MEASURE(program_bytes, KEY_MAX_FILES_SIZE, CAUSE_TOO_MANY_FILE_BYTES) },
	{ 0 },
};

_Static_assert(COUNT(ask_fields) <= MAX_ASK_FIELDS, "raise MAX_ASK_FIELDS");

const struct field *ask_field_at(size_t offset)
{
	FOR_EACH_FIELD(field)
		if (field->offset == offset)
			return field;
	abort();
}

bool ask_is_well_formed(const struct ask *ask)
{
	FOR_EACH_FIELD(field)
		if (field->type != FIELD_COUNT && !memchr(ask_text(ask, field), '\0', field->size))
			return false;
	return ask->type <= ASK_CLOSED && ask->step <= STEP_RUN &&
	       (ask->type != ASK_REFUSED || ask->detail < REFUSAL_CODES);
}

/* A field may have several rows, one for each of its forms. */
static bool is_given(const struct ask *ask, const char *name)
{
	FOR_EACH_FIELD(field)
		if (same(field->name, name) && *ask_text(ask, field))
			return true;
	return false;
}

void ask_inherit(struct ask *ask, const struct ask *first)
{
	FOR_EACH_FIELD(field)
		if (field->kept && !is_given(ask, field->name))
			memcpy(ask_text(ask, field), ask_text(first, field), field->size);
}
