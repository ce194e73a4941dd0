/*
 * The course of a request that takes several runs: its outline, the checker's outline and
 * compilation, the program's compilation, and then its one run or its cases.
 */
#pragma once

#include "front/call.h"
#include "front/suite.h"

/* Asks the monitor for any new call. Takes over `suite`, which may be NULL. */
void course_submit(struct call *call, struct suite *suite);

/* These two may answer the call, and free it. */
void course_begin(struct call *call, const struct outline *outline);
void course_cancel(struct call *call);

/* For a call that has run itself, compiled or not. */
void course_send_result(struct call *call, const struct verdict *verdict);

/* Frees a call, and whatever course it has. */
void course_free(struct call *call);
