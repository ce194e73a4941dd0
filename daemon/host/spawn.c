#include "host/spawn.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "base/syscalls.h"
#include "host/disposal.h"
#include "sandbox/process.h"

#define BUILDER_GRACE_US 5000000
/* Its inits share its address-space layout, which a run must not have long to guess at. */
#define BUILDER_ORDERS 256

static const char *const names[PROGRAMS] = { "snipd-builder", "snipd-front", "snipd-proxy" };
static int programs[PROGRAMS];

int programs_open(const char *dir)
{
	for (size_t i = 0; i < PROGRAMS; i++) {
		auto_free char *path = format("%s/%s", dir, names[i]);

		programs[i] = open(path, O_PATH | O_CLOEXEC);
		if (programs[i] < 0)
			return log_line("%s: %s", path, strerror(errno));
	}
	return 0;
}

/* Returns the pidfd. `given` become its descriptors from 3 up; `doors` may be empty. */
static int spawn(int program_fd, const char *const *argv, const struct fds *given,
		 const struct fds *doors)
{
	auto_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);
	struct fds keep = { 3, { null, null, null } };
	int pidfd = -1;

#ifdef __SANITIZE_ADDRESS__
	keep.fd[STDERR_FILENO] = STDERR_FILENO;
#endif
	TRY_SYS(null);
	pid_t pid = process_clone(0, doors->count ? doors->fd[0] : -1, &pidfd);
	if (pid != 0)
		return pid < 0 ? pid : pidfd;

	for (size_t i = 0; i < given->count; i++)
		fds_add(&keep, given->fd[i] >= 0 ? given->fd[i] : null);
	int last = (int)keep.count;
	fds_add(&keep, program_fd);
	if (setsid() >= 0 && process_join_cgroups(doors->fd, doors->count) >= 0 &&
	    process_keep_only(keep.fd, keep.count) >= 0 && fcntl(last, F_SETFD, FD_CLOEXEC) >= 0)
		execveat(last, "", (char **)argv, (char *[]){ NULL }, AT_EMPTY_PATH);
	_exit(EXIT_FAILURE);
}

int spawn_jailed(enum program program, id_t id, uint64_t memory_bytes, uint64_t spare_bytes,
		 int socket, const struct sock_fprog *filter, int file)
{
	auto_close int filter_fd = memfd_create("filter", MFD_CLOEXEC);
	auto_fds struct fds doors = { 0 };

	TRY_SYS(filter_fd);
	TRY(write_all(filter_fd, filter->filter, filter->len * sizeof(*filter->filter)));
	TRY(cgroup_create(
		id, &(struct cgroup_limits){ memory_bytes + spare_bytes, 2000, 2, memory_bytes }));
	TRY(cgroup_open_doors(id, &doors));
	return spawn(programs[program],
		     (const char *[]){ names[program], DECIMAL(id), DECIMAL(memory_bytes), NULL },
		     &(struct fds){ 3, { socket, filter_fd, file } }, &doors);
}

/* `id` is NULL but for a template. */
static int spawn_builder(int plan, const char *id, int socket)
{
	const char *argv[] = { names[PROGRAM_BUILDER], cgroups_are_hybrid() ? "hybrid" : "v2", id,
			       NULL };
	struct fds given = { 2, { socket, plan } };
	auto_fds struct fds dirs = { 0 };

	/* Opened anew, so that the locks on ours end with us. */
	for (size_t i = 0; i < HIERARCHIES && cgroup_dirs[i] >= 0; i++) {
		TRY(fds_add_new(&dirs, openat(cgroup_dirs[i], ".", O_PATH | O_CLOEXEC)));
		fds_add(&given, dirs.fd[i]);
	}
	return spawn(programs[PROGRAM_BUILDER], argv, &given, &(struct fds){ 0 });
}

int spawn_template(int plan, id_t id, int socket)
{
	return spawn_builder(plan, DECIMAL(id), socket);
}

static int builder_start(struct builder *builder)
{
	int pair[2];

	TRY_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair));
	auto_close int ours = pair[0];
	auto_close int theirs = pair[1];
	TRY(builder->pidfd = spawn_builder(builder->plan, NULL, theirs));
	builder->socket = take_fd(&ours);
	builder->orders = 1;
	return 0;
}

int builder_order(struct builder *builder, const struct order *order, const struct fds *fds)
{
	if (builder->orders++ < BUILDER_ORDERS &&
	    message_send(builder->socket, order, sizeof(*order), fds, MSG_DONTWAIT) == 0)
		return 0;
	/* There is none, it is spent or dead, or it has more orders than its socket holds. */
	builder_stop(builder);
	TRY(builder_start(builder));
	return message_send(builder->socket, order, sizeof(*order), fds, MSG_DONTWAIT);
}

void builder_stop(struct builder *builder)
{
	close_fd(&builder->socket);
	if (builder->pidfd >= 0)
		dispose_of(take_fd(&builder->pidfd), BUILDER_GRACE_US, NO_ID, NO_ID, NO_ID);
}
