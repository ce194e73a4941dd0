/* Every policy key: where it may stand and what it holds. snipd-policy(5) says what each means. */
#pragma once

#include "wire/sizes.h"

enum section_kind {
	IN_DAEMON = 1 << 0,
	IN_DEFAULTS = 1 << 1,
	IN_LANGUAGE = 1 << 2,
	IN_TIER = 1 << 3,
	IN_USER = 1 << 4,
	IN_GROUP = 1 << 5,
	IN_SECCOMP = 1 << 6,
	IN_DATABASE = 1 << 7,
	IN_PRELOAD = 1 << 8,
	IN_PROFILE = IN_DEFAULTS | IN_LANGUAGE | IN_TIER,
	IN_GRANT = IN_USER | IN_GROUP,
};

enum value_type {
	SIZE,        /* bytes */
	TIME,        /* milliseconds */
	NUMBER,      /* whole */
	THOUSANDTHS, /* a fraction, times 1000 */
	CHOICE,      /* an index into `choices` */
	TEXT,
	NAME,
	PATH,
	/* The rest are lists. */
	NAMES,
	MODULES,
	CALLS,
	HOSTS,
	WORDS, /* from here on, a comma is part of its item */
	PATHS,
	SUBPATHS,
	MOUNTS,
	VARIABLES,
};

enum access {
	ACCESS_NONE,
	ACCESS_RO,
	ACCESS_RW,
	ACCESS_DRAFT
};
enum start {
	START_PLAIN,
	START_PRELOAD,
	START_RUNNER
};

/* What becomes of an open session when a reload changes a key that it was built with. */
enum on_reload {
	SPARE,   /* the key is read anew for each call, or gives the session no right */
	END,     /* on any change */
	LOWERED, /* it ends if the number went down */
	TOGGLED, /* it ends if the key was set or unset */
	FILTER,  /* it ends if the compiled filter differs */
};

#define HOUR_MS ((uint64_t)3600 * 1000)
#define ANY_SIZE (MIB * MIB)
#define NEEDED .needed = true
#define OFFERED .offered = true

/* The bounds keep a value within what the kernel and our arithmetic accept. */
#define POLICY_KEYS(X)                                                                             \
	X(TIMEOUT, "timeout", IN_PROFILE, SPARE, TIME, 1, 240 * HOUR_MS, NEEDED, OFFERED)          \
	X(MAX_TIMEOUT, "max_timeout", IN_PROFILE, SPARE, TIME, 1, 240 * HOUR_MS, NEEDED, OFFERED)  \
	X(TIMEOUT_STRETCH, "timeout_stretch", IN_PROFILE, SPARE, THOUSANDTHS, 1000, 100000)        \
	X(MEMORY, "memory", IN_PROFILE, SPARE, SIZE, MIB, ANY_SIZE, NEEDED, OFFERED)               \
	X(MAX_MEMORY, "max_memory", IN_PROFILE, SPARE, SIZE, MIB, ANY_SIZE, NEEDED, OFFERED)       \
	X(CPU_LIMIT, "cpu_limit", IN_PROFILE, SPARE, TIME, 1, 240 * HOUR_MS)                       \
	X(CPUS, "cpus", IN_PROFILE, LOWERED, THOUSANDTHS, 10, 4096000, NEEDED)                     \
	X(TASKS, "tasks", IN_PROFILE, LOWERED, NUMBER, 1, 1000000, NEEDED)                         \
	X(OPEN_FILES, "open_files", IN_PROFILE, LOWERED, NUMBER, 16, MIB, NEEDED)                  \
	X(PENDING_SIGNALS, "pending_signals", IN_PROFILE, LOWERED, NUMBER, 1, MIB, NEEDED)         \
	X(LOCKED_MEMORY, "locked_memory", IN_PROFILE, LOWERED, SIZE, 1, ANY_SIZE, NEEDED)          \
	X(MESSAGE_QUEUES, "message_queues", IN_PROFILE, LOWERED, SIZE, 1, ANY_SIZE, NEEDED)        \
	X(INOTIFY_INSTANCES, "inotify_instances", IN_PROFILE, LOWERED, NUMBER, 1, MIB, NEEDED)     \
	X(INOTIFY_WATCHES, "inotify_watches", IN_PROFILE, LOWERED, NUMBER, 1, MIB, NEEDED)         \
	X(STACK, "stack", IN_PROFILE, SPARE, SIZE, 256 * KIB, ANY_SIZE)                            \
	X(SCRATCH, "scratch", IN_PROFILE, LOWERED, SIZE, MIB, ANY_SIZE, NEEDED)                    \
	X(MAX_CODE, "max_code", IN_PROFILE, SPARE, SIZE, 1, 48 * MIB, NEEDED, OFFERED)             \
	X(MAX_OUTPUT, "max_output", IN_PROFILE, SPARE, SIZE, 1, 16 * MIB, NEEDED, OFFERED)         \
	X(MAX_OUTPUT_LINES, "max_output_lines", IN_PROFILE, SPARE, NUMBER, 1, 16 * MIB, OFFERED)   \
	X(MAX_STREAM, "max_stream", IN_PROFILE, SPARE, SIZE, 1, ANY_SIZE, NEEDED)                  \
	X(MAX_VALUE, "max_value", IN_PROFILE, SPARE, SIZE, 1, 16 * MIB, NEEDED, OFFERED)           \
	X(MAX_FILES, "max_files", IN_PROFILE, LOWERED, NUMBER, 1, 10000, NEEDED)                   \
	X(MAX_FILES_SIZE, "max_files_size", IN_PROFILE, LOWERED, SIZE, 1, 46 * MIB, NEEDED)        \
	X(MAX_PATCH, "max_patch", IN_PROFILE, SPARE, SIZE, 1, 32 * MIB)                            \
	X(START_TIMEOUT, "start_timeout", IN_PROFILE, SPARE, TIME, 1, 240 * HOUR_MS, NEEDED)       \
	X(POOL, "pool", IN_PROFILE, SPARE, NUMBER, 0, 256, NEEDED)                                 \
	X(WORKSPACE, "workspace", IN_PROFILE, END, CHOICE,                                         \
	  .choices = { "none", "ro", "rw", "draft" }, OFFERED)                                     \
	X(DATABASES, "databases", IN_PROFILE, SPARE, CHOICE, .choices = { "none", "ro", "rw" },    \
	  OFFERED)                                                                                 \
	X(WORKSPACE_WITHIN, "workspace_within", IN_PROFILE, END, PATHS)                            \
	X(WORKSPACE_NEVER, "workspace_never", IN_PROFILE, END, PATHS)                              \
	X(WORKSPACE_PROTECT, "workspace_protect", IN_PROFILE, END, SUBPATHS)                       \
	X(SECCOMP, "seccomp", IN_PROFILE, FILTER, NAMES, .refers = IN_SECCOMP, NEEDED)             \
	X(WALL, "wall", IN_PROFILE, SPARE, NAMES, .refers = IN_SECCOMP)                            \
	X(COMMAND, "command", IN_PROFILE, SPARE, WORDS, NEEDED)                                    \
	X(START, "start", IN_PROFILE, SPARE, CHOICE, .choices = { "plain", "preload", "runner" })  \
	X(SEARCH_PATH, "path", IN_PROFILE, SPARE, PATHS, NEEDED)                                   \
	X(INSTALL, "install", IN_PROFILE, SPARE, TEXT, OFFERED)                                    \
	X(NEEDS, "needs", IN_PROFILE, SPARE, PATHS)                                                \
	X(FORMATS, "formats", IN_PROFILE, SPARE, NAMES, OFFERED)                                   \
	X(ENV, "env", IN_PROFILE, SPARE, VARIABLES)                                                \
	X(ROOT, "root", IN_PROFILE, END, PATH, NEEDED)                                             \
	X(SYSTEM, "system", IN_PROFILE, END, MOUNTS)                                               \
	X(MOUNTS, "mounts", IN_PROFILE, END, MOUNTS)                                               \
	X(COMPILE, "compile", IN_PROFILE, SPARE, WORDS, OFFERED)                                   \
	X(SYNTAX, "syntax", IN_PROFILE, SPARE, WORDS)                                              \
	X(COMPILE_TIMEOUT, "compile_timeout", IN_PROFILE, SPARE, TIME, 1, 240 * HOUR_MS, OFFERED)  \
	X(MAX_COMPILE_TIMEOUT, "max_compile_timeout", IN_PROFILE, SPARE, TIME, 1, 240 * HOUR_MS,   \
	  OFFERED)                                                                                 \
	X(COMPILE_MEMORY, "compile_memory", IN_PROFILE, SPARE, SIZE, MIB, ANY_SIZE)                \
	X(PREPARE, "prepare", IN_PROFILE, SPARE, WORDS)                                            \
	X(WATCH, "watch", IN_PROFILE, SPARE, PATHS)                                                \
	X(TEMPLATE, "template", IN_PROFILE, SPARE, WORDS)                                          \
	X(TEMPLATE_RUNS, "template_runs", IN_PROFILE, SPARE, NUMBER, 1, 1000 * MIB, NEEDED)        \
	X(TEMPLATE_LIFETIME, "template_lifetime", IN_PROFILE, SPARE, TIME, 1, 240 * HOUR_MS,       \
	  NEEDED)                                                                                  \
	X(PRELOAD, "preload", IN_PROFILE, SPARE, NAMES, .refers = IN_PRELOAD)                      \
	X(SESSION, "session", IN_PROFILE, SPARE, WORDS, OFFERED)                                   \
	X(MAX_SESSIONS, "max_sessions", IN_PROFILE, SPARE, NUMBER, 1, 1000, NEEDED)                \
	X(SESSION_MEMORY, "session_memory", IN_PROFILE, SPARE, SIZE, MIB, ANY_SIZE, NEEDED)        \
	X(SESSION_IDLE, "session_idle", IN_PROFILE, SPARE, TIME, 1, 240 * HOUR_MS, NEEDED)         \
	X(SESSION_LIFETIME, "session_lifetime", IN_PROFILE, SPARE, TIME, 1, 2400 * HOUR_MS,        \
	  NEEDED)                                                                                  \
	X(MAX_CHECKPOINTS, "max_checkpoints", IN_PROFILE, SPARE, NUMBER, 0, MAX_CHECKPOINTS,       \
	  OFFERED)                                                                                 \
	X(BACKGROUND, "background", IN_PROFILE, SPARE, CHOICE, .choices = { "no", "yes" },         \
	  OFFERED)                                                                                 \
	X(ROLLBACK, "rollback", IN_PROFILE, SPARE, CHOICE, .choices = { "no", "yes" }, OFFERED)    \
	X(INTERRUPT_TIMEOUT, "interrupt_timeout", IN_PROFILE, SPARE, TIME, 1, HOUR_MS, NEEDED)     \
	X(ALLOW_HOSTS, "allow_hosts", IN_PROFILE, TOGGLED, HOSTS, OFFERED)                         \
	X(NETWORK_CONNECTIONS, "network_connections", IN_PROFILE, SPARE, NUMBER, 1, MIB, NEEDED)   \
	X(NETWORK_BYTES, "network_bytes", IN_PROFILE, SPARE, SIZE, 1, ANY_SIZE, NEEDED)            \
	X(MODULES, "modules", IN_PRELOAD, SPARE, MODULES)                                          \
	X(IMPORTS, "imports", IN_PRELOAD, SPARE, MODULES)                                          \
	X(ALIASES, "aliases", IN_LANGUAGE, SPARE, NAMES, OFFERED)                                  \
	X(EXTENSIONS, "extensions", IN_LANGUAGE, SPARE, NAMES, OFFERED)                            \
	X(YIELDS, "yields", IN_LANGUAGE | IN_TIER, SPARE, CHOICE, .choices = { "no", "yes" })      \
	X(OPENS, "opens", IN_LANGUAGE, SPARE, NAMES)                                               \
	X(TIERS, "tiers", IN_DEFAULTS | IN_LANGUAGE | IN_GRANT, SPARE, NAMES, .refers = IN_TIER)   \
	X(DEFAULT_TIER, "default_tier", IN_DEFAULTS | IN_LANGUAGE | IN_GRANT, SPARE, NAME,         \
	  .refers = IN_TIER)                                                                       \
	X(EXTENDS, "extends", IN_LANGUAGE, SPARE, NAME, .refers = IN_LANGUAGE, OFFERED)            \
	X(ENGINE, "engine", IN_LANGUAGE | IN_DATABASE, SPARE, NAME, .refers = IN_LANGUAGE,         \
	  OFFERED)                                                                                 \
	X(LANGUAGES, "languages", IN_GRANT, SPARE, NAMES, .refers = IN_LANGUAGE)                   \
	X(RUN_QUOTA, "run_quota", IN_GRANT, SPARE, NUMBER, 1, MIB)                                 \
	X(MEMORY_QUOTA, "memory_quota", IN_GRANT, SPARE, SIZE, MIB, ANY_SIZE)                      \
	X(ALLOW, "allow", IN_SECCOMP, SPARE, CALLS)                                                \
	X(DENY, "deny", IN_SECCOMP, SPARE, CALLS)                                                  \
	X(ABSENT, "absent", IN_SECCOMP, SPARE, CALLS)                                              \
	X(PATH, "path", IN_DATABASE, END, PATH)                                                    \
	X(DBNAME, "dbname", IN_DATABASE, END, TEXT)                                                \
	X(ROLE, "role", IN_DATABASE, END, TEXT)                                                    \
	X(WRITE_PATH, "write_path", IN_DATABASE, END, PATH)                                        \
	X(WRITE_ROLE, "write_role", IN_DATABASE, END, TEXT)                                        \
	X(USERS, "users", IN_DATABASE, SPARE, NAMES, .refers = IN_USER)                            \
	X(GROUPS, "groups", IN_DATABASE, SPARE, NAMES, .refers = IN_GROUP)                         \
	X(WRITABLE, "writable", IN_DATABASE, SPARE, CHOICE,                                        \
	  .choices = { "no", "yes", "false", "true" }, OFFERED)                                    \
	X(SLOTS_PER_CPU, "slots_per_cpu", IN_DAEMON, SPARE, THOUSANDTHS, 1, 1000000)               \
	X(MEMORY_PERCENT, "memory_percent", IN_DAEMON, SPARE, NUMBER, 1, 100, NEEDED)              \
	X(QUEUE_PER_SLOT, "queue_per_slot", IN_DAEMON, SPARE, NUMBER, 1, 10000, NEEDED)            \
	X(MAX_CALLERS, "max_callers", IN_DAEMON, SPARE, NUMBER, 1, 4096, NEEDED)                   \
	X(MAX_CONNECTIONS, "max_connections", IN_DAEMON, SPARE, NUMBER, 1, 65536, NEEDED)          \
	X(FRONT_MEMORY, "front_memory", IN_DAEMON, SPARE, SIZE, 64 * MIB, ANY_SIZE, NEEDED)        \
	X(IDLE_TIMEOUT, "idle_timeout", IN_DAEMON, SPARE, TIME, 1, 240 * HOUR_MS, NEEDED)          \
	X(DRAIN_TIMEOUT, "drain_timeout", IN_DAEMON, SPARE, TIME, 1, 240 * HOUR_MS, NEEDED)        \
	X(FRONT_SECCOMP, "front_seccomp", IN_DAEMON, SPARE, NAMES, .refers = IN_SECCOMP, NEEDED)   \
	X(PROXY_MEMORY, "proxy_memory", IN_DAEMON, SPARE, SIZE, 8 * MIB, ANY_SIZE, NEEDED)         \
	X(PROXY_SECCOMP, "proxy_seccomp", IN_DAEMON, SPARE, NAMES, .refers = IN_SECCOMP, NEEDED)   \
	X(INIT_SECCOMP, "init_seccomp", IN_DAEMON, SPARE, NAMES, .refers = IN_SECCOMP, NEEDED)

#define KEY_CONSTANT(constant, ...) KEY_##constant,
enum key {
	POLICY_KEYS(KEY_CONSTANT) KEY_COUNT
};

struct key_type {
	const char *name;
	unsigned sections;
	enum on_reload on_reload;
	enum value_type type;
	uint64_t least, most;
	const char *choices[5];
	enum section_kind refers; /* the kind of section that its items name */
	bool needed;
	bool offered; /* `info` is made from it */
};

extern const struct key_type policy_keys[KEY_COUNT];
