/* A runner's side of the job protocol in README.md. Runs confined, as the run's user. */
#pragma once

#include "base/message.h"

#define JOB_FD 3
#define EXIT_CANNOT_RUN 126
#define EXIT_CHECKER_FAILED 3

struct job {
	const char *directory, *file;
	const char *source, *input; /* NULL unless the job has them */
	char **args, **variables;   /* NULL-terminated */
	size_t arg_count;
	bool is_buffered, is_checker;
	char *fields; /* holds all the strings */
};

/* Reads one job, with its descriptors unless `fds` is NULL. Exits if init goes away. */
struct job job_receive(int channel, struct fds *fds);
void job_free(struct job *job);

/*
 * Says that the runner is ready, waits for the job, and sets its variables in the environment.
 * The strings last as long as the process. Exits if init goes away.
 */
struct job job_wait(void);

/* For a runner that has more to do before job_wait(), which will not say it again. */
void job_say_ready(void);

/* Waits a moment. True if no job has come, and the runner has time that no run needs. */
bool job_stays_away(void);

/* If set, job_wait() spends spare time on this. It may make the job faster, but not different. */
extern void (*job_rehearse)(void);

/* Closes the channel and enters the working directory, or exits with a message. */
void job_enter(const struct job *job);

/* A new argument vector: `command` and then the job's arguments. */
char **job_command(const struct job *job, char *const *command);

/* Sets `NAME=value`, keeping the string, or unsets a bare `NAME`. */
void job_set_variable(char *assignment);

/* Ends a runner whose interpreter lacks a private part that it leans on. Call it before `R`. */
_Noreturn void job_unsupported(const char *program, const char *version, const char *lacks);
