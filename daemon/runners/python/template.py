"""template.py MODULE...: imports the modules, then forks a runner for each new sandbox.

It has no capabilities, no network and a read-only root, and never sees a snippet.
"""

import gc
import os
import sys

sys.path.insert(0, __file__.rpartition("/")[0])
import snip_runner  # noqa: E402


def shares_nothing() -> bool:
    """False if a module has left something that its forks would have in common, or would lose."""
    with open("/proc/self/maps", "rb") as maps:
        shared = any(line.split()[1] in (b"rw-s", b"rwxs") for line in maps)
    # Listing them takes one more descriptor than the four that a template starts with.
    return not shared and len(os.listdir("/proc/self/fd")) == 5


def warm_up_and_fork() -> "set[str]":
    """Returns only in a runner, with the names of the modules that it did not import itself."""
    for name in sys.argv[1:]:
        try:
            __import__(name)
        except ImportError:
            pass

    wanted = set(sys.modules)
    import ctypes

    library = ctypes.PyDLL("/snip/lib/snip-template.so")
    if not shares_nothing():
        os._exit(1)
    stale = snip_runner.load_helper("snip_sources").watch(library)
    # A snippet that imports ctypes is given Python's full exit, so that must show.
    for name in set(sys.modules) - wanted:
        del sys.modules[name]
    compile(b"f(1)\n", "", "exec")
    gc.collect()
    warmed = snip_runner.take_stock()
    after_fork = ctypes.pythonapi.PyOS_AfterFork_Child
    ctypes.pythonapi.PyOS_BeforeFork()
    library.snip_template_serve(stale)
    after_fork()
    return warmed


snip_runner.serve(warm_up_and_fork())
