#include "runners/job.h"

#include <err.h>

#define EXIT_CANNOT_RUN 126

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

struct job job_wait(void)
{
	char header[9] = "";
	struct job job = { 0 };

	if (write_all(JOB_FD, "R", 1) < 0 || read_all(JOB_FD, header, 8) < 0)
		_exit(EXIT_CANNOT_RUN);
	size_t size = strtoul(header, NULL, 16), capacity = 0;
	char *fields = must(calloc(1, size + 1));
	if (read_all(JOB_FD, fields, size) < 0)
		_exit(EXIT_CANNOT_RUN);

	for (char *at = fields; at < fields + size; at += strlen(at) + 1)
		capacity += *at == 'A';
	job.args = must(calloc(capacity + 1, sizeof(*job.args)));
	for (char *at = fields; at < fields + size; at += strlen(at) + 1) {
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
			job_set_variable(at + 1);
	}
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
