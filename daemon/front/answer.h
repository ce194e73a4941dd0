/* The replies to the requests that run nothing, made from the rows in wire/facts.h. */
#pragma once

#include "wire/facts.h"

/* Each adds its reply's members. */
void answer_info(struct buffer *out, struct rows facts);
void answer_policy(struct buffer *out, struct rows facts);
void answer_status(struct buffer *out, struct rows facts);
void answer_session_list(struct buffer *out, struct rows facts);
void answer_session_close(struct buffer *out, struct rows facts);
void answer_run_cancel(struct buffer *out, struct rows facts);
