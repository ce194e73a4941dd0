/* pytest and Jupyter are no languages of snipd's. A driver in /snip/lib/fusion runs each, as
 * Python. */
#pragma once

/* The snippet that starts one. It takes the working directory off the path, as a command would. */
#define DRIVER_CODE(module)                                                                        \
	"if __name__ == '__main__':\n"                                                             \
	"    import sys\n"                                                                         \
	"    sys.path[0] = '/snip/lib/fusion'\n"                                                   \
	"    import " module "\n"                                                                  \
	"    sys.exit(" module ".main(*sys.argv[1:]))\n"
