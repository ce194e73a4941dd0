/* Interrupts a session's call, as Ctrl-C would. */
#include "init/init.h"

#include <signal.h>

void interrupt_call(pid_t runner, bool background UNUSED)
{
	kill(-runner, SIGINT);
}
