/*
 * The stage: a mount namespace with the plan's read-only root, built once and copied for each
 * sandbox. It only saves time. Where there is none, a sandbox builds a root of its own.
 */
#pragma once

#include "sandbox/parts.h"

int stage_open(void);
void stage_close(void);

/* Drops the stage if anything was mounted or unmounted on the host. Comes before parts_find(). */
void stage_check_mounts(void);

/* True if there is a stage made of exactly these parts, which is built now if need be. */
bool stage_provide(struct parts *parts);

/* True if there is a stage, and that found it right within the last tenth of a second. */
bool stage_is_recent(void);

/* Between these two, the builder's clones are born on the stage. */
int stage_enter(void);
void stage_leave(void);
