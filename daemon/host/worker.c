#include "host/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

/* They go through a pipe, which bounds them and needs no lock. */
struct task {
	void (*run)(void *context);
	void *context;
};

static void *work(void *context)
{
	struct worker *worker = context;

	for (struct task task; read_all(worker->tasks[0], &task, sizeof(task)) == 0;) {
		task.run(task.context);
		if (--worker->pending == 0)
			eventfd_write(worker->idle_fd, 1);
	}
	abort();
}

int worker_start(struct worker *worker, const char *name)
{
	pthread_t thread;

	TRY_SYS(pipe2(worker->tasks, O_CLOEXEC));
	TRY_SYS(fcntl(worker->tasks[1], F_SETFL, O_NONBLOCK));
	TRY_SYS(worker->idle_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
	TRY(-pthread_create(&thread, NULL, work, worker));
	pthread_setname_np(thread, name);
	return 0;
}

int worker_give(struct worker *worker, void (*task)(void *context), void *context)
{
	worker->pending++;
	int r = or_errno(
		write(worker->tasks[1], &(struct task){ task, context }, sizeof(struct task)));
	worker->pending -= r < 0;
	return MIN(r, 0);
}

bool worker_wait(struct worker *worker, unsigned most_ms)
{
	uint64_t end_us = now_us() + (uint64_t)most_ms * 1000;

	for (eventfd_t count;;) {
		uint64_t now = now_us();

		eventfd_read(worker->idle_fd, &count);
		if (worker->pending == 0)
			return true;
		if (now >= end_us)
			return false;
		poll(&(struct pollfd){ worker->idle_fd, POLLIN, 0 }, 1,
		     (int)howmany(end_us - now, 1000));
	}
}
