#include "runners/common/job.h"

#include <err.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>

/* How long no job must have come: while a processor is free, and while none is. */
#define IDLE_AFTER_MS 2
#define IDLE_ANYWAY_MS 200

void (*job_rehearse)(void);

/* Not putenv(): bash defines one of its own, which cannot be used before its main. */
void job_set_variable(char *assignment)
{
	size_t name = strcspn(assignment, "="), count = 0;
	static char **owned;

	while (environ[count])
		count++;
	char **variables = must(calloc(count + 2, sizeof(*variables))), **next = variables;
	for (size_t i = 0; i < count; i++)
		if (strncmp(environ[i], assignment, name) != 0 || environ[i][name] != '=')
			*next++ = environ[i];
	if (assignment[name])
		*next = assignment;
	free(owned);
	environ = owned = variables;
}

static bool has_variable(const struct job *job, const char *assignment)
{
	for (char **variable = job->variables; *variable; variable++)
		if (same(*variable, assignment))
			return true;
	return false;
}

struct job job_receive(int channel, struct fds *fds)
{
	char header[9] = "";
	size_t count = 1, variable_count = 0;

	/* A wall allows read, but not recvmsg. */
	if ((fds ? message_receive(channel, header, 1, fds, NULL, 0)
		 : read_all(channel, header, 1)) < 0 ||
	    read_all(channel, header + 1, 7) < 0)
		_exit(EXIT_CANNOT_RUN);
	size_t size = strtoul(header, NULL, 16);
	struct job job = { .fields = must(calloc(1, size + 1)) };
	if (read_all(channel, job.fields, size) < 0)
		_exit(EXIT_CANNOT_RUN);

	for (char *at = job.fields; at < job.fields + size; at += strlen(at) + 1)
		count++;
	job.args = must(calloc(count, sizeof(*job.args)));
	job.variables = must(calloc(count, sizeof(*job.variables)));
	for (char *at = job.fields; at < job.fields + size; at += strlen(at) + 1) {
		if (*at == 'C')
			job.directory = at + 1;
		else if (*at == 'F')
			job.file = at + 1;
		else if (*at == 'S')
			job.source = at + 1;
		else if (*at == 'I')
			job.input = at + 1;
		else if (*at == 'A')
			job.args[job.arg_count++] = at + 1;
		else if (*at == 'E')
			job.variables[variable_count++] = at + 1;
	}
	job.is_buffered = has_variable(&job, "SNIP_BUFFERED=1");
	job.is_checker = has_variable(&job, "SNIP_CHECKER=1");
	return job;
}

void job_free(struct job *job)
{
	free(job->fields);
	free(job->args);
	free(job->variables);
	*job = (struct job){ 0 };
}

static bool nobody_waits_for_a_processor(void)
{
	char load[128]; /* such as "0.20 0.18 0.12 1/80 11206", where one thread is runnable */
	cpu_set_t cpus;

	if (read_text_at(AT_FDCWD, "/proc/loadavg", load, sizeof(load)) < 0 ||
	    sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
		return false;
	load[strcspn(load, "/")] = '\0';
	return strtol(strrchr(load, ' ') ?: load, NULL, 10) <= CPU_COUNT(&cpus);
}

bool job_stays_away(void)
{
	struct pollfd channel = { JOB_FD, POLLIN, 0 };

	return poll(&channel, 1, IDLE_AFTER_MS) == 0 &&
	       (nobody_waits_for_a_processor() || poll(&channel, 1, IDLE_ANYWAY_MS) == 0);
}

void job_say_ready(void)
{
	static bool has_said;

	if (!has_said && write_all(JOB_FD, "R", 1) < 0)
		_exit(EXIT_CANNOT_RUN);
	has_said = true;
}

struct job job_wait(void)
{
	job_say_ready();
	if (job_rehearse && job_stays_away())
		job_rehearse();
	struct job job = job_receive(JOB_FD, NULL);
	/* Policy sets it in every language, for any Python that a snippet starts. */
	if (job.is_buffered)
		job_set_variable("PYTHONUNBUFFERED");
	for (char **variable = job.variables; *variable; variable++)
		job_set_variable(*variable);
	return job;
}

void job_enter(const struct job *job)
{
	close(JOB_FD);
	if (chdir(job->directory) < 0)
		err(EXIT_CANNOT_RUN, "enter %s", job->directory);
}

char **job_command(const struct job *job, char *const *command)
{
	size_t count = 0;

	while (command[count])
		count++;
	char **argv = must(calloc(count + job->arg_count + 1, sizeof(*argv)));
	memcpy(argv, command, count * sizeof(*argv));
	memcpy(argv + count, job->args, job->arg_count * sizeof(*argv));
	return argv;
}

void job_unsupported(const char *program, const char *version, const char *lacks)
{
	dprintf(STDERR_FILENO, "%s %s is not supported: it lacks %s\n", program, version, lacks);
	_exit(EXIT_CANNOT_RUN);
}
