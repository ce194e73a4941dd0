/* snip-exec COMMAND...: plain_start() as a program, for a policy that names it. */
#include "runners/common/plain.h"

#include <err.h>

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(126, "no command");
	plain_start(argv + 1);
}
