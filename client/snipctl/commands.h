/* snipctl's commands. Each returns its exit status, or dies. */
#pragma once

#include "lib/options.h"

int command_exec(const struct options *options);
int command_judge(const struct options *options);
int command_batch(const struct options *options);
int command_block(const struct options *options);
int command_prompt(const struct options *options);
int command_session(const struct options *options);
int command_languages(const struct options *options);
int command_databases(const struct options *options);
int command_policy(const struct options *options);
int command_status(const struct options *options);
int command_cancel(const struct options *options);
int command_doctor(const struct options *options);
