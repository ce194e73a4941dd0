"""template.py MODULE...: imports the modules, then forks a runner for each new sandbox.

It has no capabilities, no network and a read-only root, and never sees a snippet.
"""

import gc
import sys

sys.path.insert(0, __file__.rpartition("/")[0])
import snip_runner  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

# Python rewrites a function's byte code during its first few calls.
REHEARSALS = 10


def warm_up() -> "tuple[Callable[[], None], ...]":
    """Returns the three steps of a fork. What it has used is freed here, and not in each runner."""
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
    library.snip_template_stays_idle.restype = ctypes.c_bool
    snip_runner.stays_idle = library.snip_template_stays_idle
    library.snip_template_buffer_stdio.restype = None
    snip_runner.buffer_stdio = library.snip_template_buffer_stdio
    api = ctypes.pythonapi
    steps = api.PyOS_BeforeFork, library.snip_template_serve, api.PyOS_AfterFork_Child
    for step in steps:
        step.restype = None
    return steps


before_fork, fork, after_fork = warm_up()
gc.collect()
warmed = snip_runner.take_stock()
for _ in range(REHEARSALS):
    snip_runner.rehearse(warmed)
gc.collect()
gc.freeze()
before_fork()
fork()
after_fork()
snip_runner.serve(warmed)
