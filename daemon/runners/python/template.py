"""template.py MODULE...: imports the modules, then forks a runner for each new sandbox.

It has no capabilities, no network and a read-only root, and never sees a snippet.
"""

import gc
import sys

sys.path.insert(0, __file__.rpartition("/")[0])
import snip_runner  # noqa: E402


def warm_up_and_fork() -> "set[str]":
    """Returns only in a runner, with the names of the modules that it did not import itself."""
    sources = snip_runner.load_helper("snip_sources")
    variables = sources.import_and_spy(sys.argv[1:])
    wanted = set(sys.modules)
    import ctypes

    library = ctypes.PyDLL("/snip/lib/snip-template.so")
    sources.watch(library)
    for variable in variables | sources.names_quoted_at_start(snip_runner.STARTUP_MODULES):
        library.snip_template_note_read(variable)
    library.snip_template_needs_restart.restype = ctypes.c_bool
    snip_runner.needs_restart = library.snip_template_needs_restart
    # A snippet that imports ctypes is given Python's full exit, so that must show.
    for name in set(sys.modules) - wanted:
        del sys.modules[name]
    compile(b"f(1)\n", "", "exec")
    gc.collect()
    warmed = snip_runner.take_stock()
    after_fork = ctypes.pythonapi.PyOS_AfterFork_Child
    ctypes.pythonapi.PyOS_BeforeFork()
    library.snip_template_serve()
    after_fork()
    return warmed


snip_runner.serve(warm_up_and_fork())
