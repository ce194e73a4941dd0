"""Keeps a checker's own crash from ending with 1, which would blame the program. Runs confined."""

import os
import threading

import snip_exit

EXIT_CHECKER_FAILED = 3
print_thread_error = threading.excepthook


def is_crash(error: "BaseException | None") -> bool:
    return not isinstance(error, (AssertionError, SystemExit))


def report(error: BaseException) -> int:
    """As snip_exit.report()."""
    code = snip_exit.report(error)
    return EXIT_CHECKER_FAILED if is_crash(error) else code


def end_with_thread(details: "threading.ExceptHookArgs") -> None:
    """The process would go on to exit with 0, and so accept the output."""
    error = details.exc_value
    if isinstance(error, SystemExit):
        code = snip_exit.report(error)
    else:
        print_thread_error(details)
        code = EXIT_CHECKER_FAILED if is_crash(error) else 1
    if code:
        snip_exit.flush_streams()
        os._exit(code)


threading.excepthook = end_with_thread
