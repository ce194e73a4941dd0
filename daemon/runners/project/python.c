/*
 * snip-python USUAL ARG...: becomes the project's Python, or USUAL if it has none. Ends the run if
 * it has one that cannot be used. Runs confined.
 */
#include <fcntl.h>

#include "base/json_write.h"
#include "runners/common/job.h"
#include "runners/project/venv.h"

static _Noreturn void refuse(const char *problem)
{
	auto_close int report =
		open("/snip/out/report", O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
	auto_buffer struct buffer line = { 0 };

	buffer_puts(&line, "message ");
	json_put_string(&line, problem, strlen(problem));
	buffer_puts(&line, "\n");
	if (write_all(report, line.data, line.size) < 0)
		dprintf(STDERR_FILENO, "%s\n", problem);
	_exit(EXIT_CANNOT_RUN);
}

int main(int argc, char **argv)
{
	struct venv venv = venv_find(environ);

	if (argc < 2)
		refuse("no interpreter");
	if (venv.problem)
		refuse(format("%s. To use the system's Python, pass --env VIRTUAL_ENV=",
			      venv.problem));
	if (venv.prefix)
		venv_activate(venv.prefix, getenv("PATH") ?: "", job_set_variable);
	argv[1] = venv.prefix ? format("%s/bin/python", venv.prefix) : venv_on_path(environ) ?: argv[1];
	execv(argv[1], argv + 1);
	refuse(format("%s cannot be run: %s", argv[1], strerror(errno)));
}
