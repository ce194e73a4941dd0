/*
 * Why a request was refused, or a run ended: a code and a few details, such as names and numbers.
 * Root sends only those. The front has the sentence for each, in front/wording.c.
 */
#pragma once

#include "base/rows.h"

/* What a caller's program sees. */
enum refusal_code {
	BAD_REQUEST,
	TOO_LARGE,
	UNKNOWN_LANGUAGE,
	UNAVAILABLE,
	FORBIDDEN,
	BUSY,
	INTERNAL,
	REFUSAL_CODES,
};

extern const char *const refusal_names[REFUSAL_CODES];

/* Each with its code, and its details in order. */
#define CAUSES(X)                                                                                  \
	X(NONE, INTERNAL)                                                                          \
	X(STEP_FAILED, INTERNAL)    /* step, errno */                                              \
	X(SHORT_OF_RESOURCES, BUSY) /* step, errno */                                              \
	X(RUNTIME_DIED, INTERNAL)   /* language, wait status */                                    \
	X(STOPPING, BUSY)                                                                          \
	X(UNIDENTIFIED, FORBIDDEN) /* uid, the section's name, its rule */                         \
	X(QUEUE_FULL, BUSY)        /* the caller's runs in it */                                   \
	X(ONLY_ROOT, FORBIDDEN)                                                                    \
	X(NO_USER, BAD_REQUEST)            /* name */                                              \
	X(LOOKUP_STUCK, BUSY)              /* name */                                              \
	X(NO_LANGUAGE, UNKNOWN_LANGUAGE)   /* name, the caller's languages */                      \
	X(NO_EXTENSION, UNKNOWN_LANGUAGE)  /* likewise */                                          \
	X(LANGUAGE_DENIED, FORBIDDEN)      /* likewise */                                          \
	X(NOT_INSTALLED, UNAVAILABLE)      /* language, file, how to install it */                 \
	X(UNKNOWN_TIER, BAD_REQUEST)       /* tier */                                              \
	X(NO_TIER, BAD_REQUEST)            /* language, tier, the caller's tiers */                \
	X(TIER_NOT_OF_LANGUAGE, FORBIDDEN) /* likewise */                                          \
	X(TIER_DENIED, FORBIDDEN)          /* likewise */                                          \
	X(DEFAULT_TIER_DENIED, FORBIDDEN)  /* likewise */                                          \
	X(OVER_CEILING, BAD_REQUEST)       /* field, asked, tier, most, rule */                    \
	X(TOO_MUCH_CODE, TOO_LARGE)        /* likewise */                                          \
	X(TOO_MANY_FILES, TOO_LARGE)       /* likewise */                                          \
	X(TOO_MANY_FILE_BYTES, TOO_LARGE)  /* likewise */                                          \
	X(OVER_QUOTA, FORBIDDEN)           /* asked MiB, most MiB, rule */                         \
	X(OVER_MACHINE, FORBIDDEN)         /* likewise */                                          \
	X(INPUT_IS_FOR_PURE, BAD_REQUEST)  /* tier */                                              \
	X(PURE_TAKES_INPUT, BAD_REQUEST)   /* tier */                                              \
	X(NO_FORMAT, BAD_REQUEST)          /* language, format, its formats */                     \
	X(FILE_DOES_NOT_FIT, TOO_LARGE)    /* path, rule */                                        \
	X(FILE_NOT_PLACED, BAD_REQUEST)    /* path, errno */                                       \
	X(NOT_ISOLATED, BAD_REQUEST)       /* tier */                                              \
	X(RUNTIME_CHANGED, BUSY)           /* language */                                          \
	X(PREPARE_FAILED, INTERNAL)        /* language, wait status */                             \
	X(TWO_DATABASES, BAD_REQUEST)                                                              \
	X(NO_DATABASE, FORBIDDEN)              /* name, the caller's databases */                  \
	X(DATABASE_OF_OTHER, BAD_REQUEST)      /* name, its language, the language asked for */    \
	X(TIER_HAS_NO_DATABASES, FORBIDDEN)    /* tier */                                          \
	X(DATABASE_MISSING, UNAVAILABLE)       /* path, errno */                                   \
	X(SOCKET_MISSING, UNAVAILABLE)         /* path, errno */                                   \
	X(NOT_A_SOCKET, UNAVAILABLE)           /* path */                                          \
	X(NOT_A_FILE, UNAVAILABLE)             /* path */                                          \
	X(DATABASE_NOT_ALONE, UNAVAILABLE)     /* path */                                          \
	X(DATABASE_HAS_NEIGHBOUR, UNAVAILABLE) /* path, what else is there */                      \
	X(TIER_HAS_NO_WORKSPACE, FORBIDDEN)    /* tier */                                          \
	X(WORKSPACE_NOT_PLAIN, BAD_REQUEST)                                                        \
	X(NO_VIEW, FORBIDDEN)                                                                      \
	X(WORKSPACE_NEVER, FORBIDDEN)      /* path, system directory, rule */                      \
	X(WORKSPACE_NEEDED, FORBIDDEN)     /* path */                                              \
	X(WORKSPACE_NOT_WITHIN, FORBIDDEN) /* path, directories, rule */                           \
	X(WORKSPACE_DENIED, FORBIDDEN)     /* path, errno */                                       \
	X(WORKSPACE_MISSING, BAD_REQUEST)  /* path, errno */                                       \
	X(WORKSPACE_NOT_OWNED, FORBIDDEN)  /* path, uid */                                         \
	X(NEEDS_WORKSPACE, BAD_REQUEST)    /* field */                                             \
	X(PATCH_NEEDS_DRAFT, BAD_REQUEST)  /* tier */                                              \
	X(TOO_MANY_MOUNTS, TOO_LARGE)                                                              \
	X(MOUNT_THROUGH_LINK, BAD_REQUEST) /* path */                                              \
	X(DRAFT_HAS_MOUNT, FORBIDDEN)      /* path, mount point */                                 \
	X(CANNOT_DRAFT, UNAVAILABLE)       /* path, errno */                                       \
	X(CANNOT_IDMAP, FORBIDDEN)         /* mount point, file system, errno */                   \
	X(BAD_SESSION_NAME, BAD_REQUEST)                                                           \
	X(NO_SESSIONS, BAD_REQUEST)          /* language */                                        \
	X(NO_PURE_SESSIONS, BAD_REQUEST)     /* language */                                        \
	X(NEEDS_SESSION, BAD_REQUEST)        /* field */                                           \
	X(NO_ROLLBACK, BAD_REQUEST)          /* language */                                        \
	X(DRAFT_CANNOT_GO_BACK, BAD_REQUEST) /* field */                                           \
	X(NO_BACKGROUND, FORBIDDEN)          /* tier */                                            \
	X(NO_CHECKPOINT, BAD_REQUEST)        /* session, name, its checkpoints */                  \
	X(TOO_MANY_CHECKPOINTS, FORBIDDEN)   /* most, rule, its checkpoints */                     \
	X(SESSION_DIFFERS, BAD_REQUEST)      /* session, field, then, now */                       \
	X(LESS_MEMORY, BAD_REQUEST)          /* session, its memory_mb */                          \
	X(SESSION_OF_OTHER_VIEW, FORBIDDEN)  /* session */                                         \
	X(TOO_MANY_SESSIONS, FORBIDDEN)      /* most, rule */                                      \
	X(OVER_SESSION_MEMORY, FORBIDDEN)    /* most bytes, rule unless it is the quota */         \
	X(SESSIONS_FULL, BUSY)                                                                     \
	X(SESSIONS_HOLD_QUOTA, FORBIDDEN) /* bytes left */                                         \
	/* The rest explain a result, and their code is not used. */                               \
	X(TIMED_OUT, INTERNAL)     /* field, limit, ceiling, unit */                               \
	X(OUT_OF_CPU, INTERNAL)    /* likewise */                                                  \
	X(OUT_OF_MEMORY, INTERNAL) /* likewise */                                                  \
	X(CANCELLED, INTERNAL)                                                                     \
	X(CANCELLED_BY_ROOT, INTERNAL)                                                             \
	X(CANCELLED_BY_STOP, INTERNAL)                                                             \
	X(OVERLOADED, INTERNAL) /* limit, age, both in ms */                                       \
	X(MACHINE_OUT_OF_MEMORY, INTERNAL)                                                         \
	X(LOST_TO_RESTART, INTERNAL) /* session */                                                 \
	X(LOST_TO_STOP, INTERNAL)    /* likewise, for the rest */                                  \
	X(LOST_TO_LIFETIME, INTERNAL)                                                              \
	X(LOST_TO_IDLENESS, INTERNAL)                                                              \
	X(LOST_TO_RUNTIME, INTERNAL)                                                               \
	X(LOST_TO_CALL, INTERNAL)                                                                  \
	X(LOST_TO_REPLACEMENT, INTERNAL)                                                           \
	X(LOST_TO_CLOSE, INTERNAL)                                                                 \
	X(LOST_TO_ROOT, INTERNAL)                                                                  \
	X(LOST_TO_POLICY, INTERNAL)

#define CAUSE_CONSTANT(name, code) CAUSE_##name,
enum cause_type {
	CAUSES(CAUSE_CONSTANT) CAUSE_TYPES
};

/* Zeroed, it is no cause. */
struct cause {
	enum cause_type type;
	char details[5][400];
};

/* Fills in a cause, cutting a detail that is too long, and gives -EPERM. */
#define because(why, type, ...)                                                                    \
	({                                                                                         \
		cause_set(why, type, TEXTS(__VA_ARGS__));                                          \
		-EPERM;                                                                            \
	})
void cause_set(struct cause *why, enum cause_type type, const char *const *details, size_t count);

/* The same for one of our own steps, which gave -errno. */
#define step_failed(why, step, error) because(why, CAUSE_STEP_FAILED, step, DECIMAL(-(error)))

enum refusal_code cause_code(const struct cause *why);
const char *cause_name(const struct cause *why); /* as in the list above */
