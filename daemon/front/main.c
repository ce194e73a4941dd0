/* The front's start, and its main loop. */
#include "front/front.h"

#include <malloc.h>
#include <signal.h>

#include "front/judge.h"
#include "sandbox/jail.h"

static void hear(const struct tell *tell, struct fds *fds)
{
	if (tell->type == TELL_CONNECTION)
		connection_add(tell->connection, fds->count ? take_fd(&fds->fd[0]) : -1);
	else
		call_hear(calls_find(connection_find(tell->connection), tell->ticket), tell, fds);
}

static bool has_ebbed(bool *burst, size_t bytes)
{
	bool ebbed = *burst && bytes == 0;

	*burst = !ebbed && (*burst || bytes > HIGH_WATER / 2);
	return ebbed;
}

/* Left to itself, malloc keeps whatever a burst took below the last block that is still in use. */
static void give_back_memory(void)
{
	static bool of_buffers, of_calls;
	bool buffers_ebbed = has_ebbed(&of_buffers, buffer_total());

	if (has_ebbed(&of_calls, calls_bytes()) || buffers_ebbed)
		malloc_trim(0);
}

int main(int argc, char **argv)
{
	if (argc != 3 || jail_enter((id_t)strtoul(argv[1], NULL, 10), FRONT_FILTER_FD, false) < 0)
		return EXIT_FAILURE;
	/* Decoding a request and encoding a result each briefly need as much again. */
	size_t budget = strtoull(argv[2], NULL, 10) / 3;
	if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || front_open(budget, hear) < 0)
		return EXIT_FAILURE;

	while (!front_is_stopping() || connections_remain()) {
		if (front_wait() < 0)
			return EXIT_FAILURE;
		/* Each may make work for the other. */
		do {
			connections_settle();
			judges_advance();
		} while (stirred_first());
		give_back_memory();
	}
	return EXIT_SUCCESS;
}
