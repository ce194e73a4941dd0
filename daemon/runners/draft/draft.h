/*
 * snip-draft compares a draft with the host's directory. It runs in the draft's sandbox as the
 * run's user, so the run may subvert it, and whoever applies its patch trusts none of it.
 */
#pragma once

#include "base/blob.h"

/* Scratch space that lasts for the session. */
#define STATE_DIR "/snip/out/.draft"

/* The merged view that the run has, the host's directory, and what the run has written. */
enum side {
	DRAFT,
	HOST,
	UPPER,
	SIDES
};

struct root {
	const char *path;
	int fd;
};
extern struct root roots[SIDES];

/* What one side has at a path. */
struct version {
	unsigned mode; /* git's; zero if there is no file or link */
	struct stat st;
	struct blob_id id; /* empty until it has been read */
};

enum verdict {
	SAME,
	BEHIND,   /* only the host has changed it */
	OFFERED,  /* only the draft has */
	CONFLICT, /* both have, or may have */
};

/* A path at which the draft no longer just shows the host's file. */
struct file {
	char *path;
	struct version draft, host;
	int64_t written_ns;    /* when the run last changed it; zero if it is not in UPPER */
	uint64_t source_ino;   /* of the host's file that it was copied up from, if any */
	bool missed;           /* git tracks it, and its place on the host is newly empty */
	bool folder_changed;   /* on the host, since the last scan */
	struct version origin; /* what the draft started from */
	enum verdict verdict;
	struct file *twin; /* the other end of a move */
};

struct scan {
	struct file *files; /* in order of path */
	size_t count;
	uint64_t fingerprint; /* of all that was seen in UPPER */
};

#define FOR_EACH_FILE(item, scan)                                                                  \
	for (struct file *item = (scan)->files; item < (scan)->files + (scan)->count; item++)

static inline int64_t ns_of(struct timespec time)
{
	return time.tv_sec * 1000000000LL + time.tv_nsec;
}

/* The overlay marks the layer in an inode number's top bits. */
static inline uint64_t layer_ino(const struct stat *st)
{
	return st->st_ino & ((1ULL << 48) - 1);
}

/* report.c: the answer. A refusal ends the program. */
void report_changes(const struct scan *scan, uint64_t limit);
void report_patch(const struct buffer *patch);
void refuse(const char *pattern, ...) printf_like(1) __attribute__((noreturn));
void refuse_large(uint64_t bytes, uint64_t limit) __attribute__((noreturn));

/* Refuses if `result` is -errno, with "cannot ACTION PATH: cause". Otherwise returns it. */
int need(int result, const char *action, const char *path);

/* version.c: fills in the id, and appends the bytes to `content` unless that is NULL. */
void version_read(struct file *file, enum side side, struct buffer *content);

/* Whether that side has `other`. It is read only if nothing cheaper tells. */
bool version_is(struct file *file, enum side side, const struct version *other);
bool version_sides_agree(struct file *file);

/* walk.c: finds the files. The host's changes count from `since_ns`. */
void walk(struct scan *scan, int64_t since_ns);

/* history.c: returns when the last scan began, or else when the draft did. */
int64_t history_load(void);
void history_judge(struct scan *scan, bool between_calls);
void history_save(struct scan *scan);

/* follow.c: gives the draft the host's version of each file that is BEHIND. */
void follow_host(struct scan *scan);

/* repository.c: lets git in a session follow the host's commits. */
void repository_after_call(void);
void repository_before_call(void);

/* moves.c: sets the twins. */
void moves_find(struct scan *scan);

/* patch.c: appends the patch for the files that are OFFERED. */
void patch_make(struct scan *scan, uint64_t limit, struct buffer *patch);
