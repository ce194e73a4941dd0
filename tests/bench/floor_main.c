/* floor LOOPS SECONDS CALLS: the floor for a tiny program. Nothing is executed. */
#include "floor.h"

#include "base/util.h"

int main(int argc, char **argv)
{
	if (argc != 4 ||
	    floor_enter((int)strtol(argv[1], NULL, 10), strtod(argv[2], NULL), argv[3]))
		return EXIT_FAILURE;
	_exit(write_all(STDOUT_FILENO, "42\n", 3) < 0);
}
