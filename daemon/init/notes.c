/* What init tells the monitor. */
#include "init/init.h"

void init_tell(const struct note *note)
{
	if (message_send(INIT_MONITOR_FD, note, sizeof(*note), NULL, 0) < 0)
		_exit(EXIT_FAILURE);
}

void init_tell_failure(enum note_type type, const char *step, int error)
{
	struct note note = { .type = type, .value = -error };

	FORMAT(note.step, "%s", step);
	init_tell(&note);
}

void init_fail(enum note_type type, const char *step, int error)
{
	init_tell_failure(type, step, error);
	_exit(EXIT_FAILURE);
}
