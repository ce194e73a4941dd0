/* Conveniences for the rest of the monitor. */
#include "monitor/monitor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <sys/mman.h>

#include "base/syscalls.h"
#include "monitor/ids.h"
#include "sandbox/cgroup.h"
#include "sandbox/process.h"

struct monitor monitor;

void log_line(const char *pattern, ...)
{
	char text[1024];
	va_list args;

	va_start(args, pattern);
	(void)vsnprintf(text, sizeof(text), pattern, args);
	va_end(args);
	(void)fprintf(stderr, "snipd: %s\n", printable(text));
}

/* Only a lack of memory gets here. Without its timers the monitor must not go on. */
static void must_work(int r)
{
	if (r < 0) {
		log_line("event loop: %s", strerror(-r));
		abort();
	}
}

void watch_fd(sd_event_source **source, int fd, sd_event_io_handler_t handler, void *context)
{
	unwatch(source);
	must_work(sd_event_add_io(monitor.loop, source, fd, EPOLLIN, handler, context));
}

void set_timer(sd_event_source **source, uint64_t delay_us, sd_event_time_handler_t handler,
	       void *context)
{
	unwatch(source);
	must_work(sd_event_add_time(monitor.loop, source, CLOCK_MONOTONIC, now_us() + delay_us, 1,
				    handler, context));
}

void unwatch(sd_event_source **source)
{
	*source = sd_event_source_disable_unref(*source);
}

pid_t fork_held(int *pidfd)
{
	pid_t pid = or_errno(fork());

	if (pid <= 0)
		return pid;
	/* The pid cannot be reused until the event loop reaps it. */
	*pidfd = or_errno(pidfd_open(pid, 0));
	if (*pidfd < 0)
		kill(pid, SIGKILL);
	return *pidfd < 0 ? take_fd(pidfd) : pid;
}

int spawn_helper(int program_fd, const char *name, id_t id, uint64_t memory_bytes, int socket,
		 const struct filter *filter, int file)
{
	auto_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	auto_close int filter_fd = memfd_create("filter", MFD_CLOEXEC);
	auto_fds struct fds doors = { 0 };
	char number[16], memory[32];
	int pidfd = -1, errors = null;

#ifdef __SANITIZE_ADDRESS__
	errors = STDERR_FILENO;
#endif
	TRY_SYS(null);
	TRY_SYS(filter_fd);
	TRY(write_all(filter_fd, filter->program.filter,
		      filter->program.len * sizeof(*filter->program.filter)));
	TRY(cgroup_create(id_cgroup(id).text,
			  &(struct cgroup_limits){ memory_bytes, 2000, 2, memory_bytes }));
	TRY(cgroup_open_doors(id_cgroup(id).text, &doors));
	pid_t pid = process_clone(0, doors.fd[0], &pidfd);
	if (pid != 0)
		return pid < 0 ? pid : pidfd;

	int keep[] = { null, null, errors, socket, filter_fd, file >= 0 ? file : null, program_fd },
	    last = COUNT(keep) - 1;
	if (setsid() >= 0 && process_join_cgroups(doors.fd, doors.count) >= 0 &&
	    process_keep_only(keep, COUNT(keep)) >= 0 && fcntl(last, F_SETFD, FD_CLOEXEC) >= 0)
		execveat(last, "",
			 (char *[]){ (char *)name, FORMAT(number, "%u", id),
				     FORMAT(memory, "%" PRIu64, memory_bytes), NULL },
			 (char *[]){ NULL }, AT_EMPTY_PATH);
	_exit(EXIT_FAILURE);
}
