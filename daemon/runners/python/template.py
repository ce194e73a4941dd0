"""template.py MODULE...: imports the modules, then forks a runner for each new sandbox.

It has no capabilities, no network and a read-only root, and never sees a snippet.
"""

import gc
import sys

sys.path.insert(0, __file__.rpartition("/")[0])
import snip_exit  # noqa: E402
import snip_runner  # noqa: E402

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Callable

# Python rewrites a function's byte code during its first few calls.
REHEARSALS = 10


def warm_up() -> "Callable[[], None]":
    """Returns the fork. What it has used is freed here, and not in each runner."""
    sources = snip_runner.load_helper("snip_sources")
    variables = sources.import_and_spy(sys.argv[1:])
    wanted = set(sys.modules)
    import ctypes

    library = ctypes.PyDLL("/snip/lib/snip-template.so")
    sources.watch(library)
    for variable in variables | sources.names_quoted_at_start(snip_runner.STARTUP_MODULES):
        library.snip_template_note_read(variable)
    # A snippet that imports ctypes is given Python's full exit, so that must show.
    for name in set(sys.modules) - wanted:
        del sys.modules[name]
    function = library.snip_template_python_function
    function.restype = ctypes.py_object
    snip_runner.needs_restart = function(b"needs_restart")
    snip_runner.say_ready = function(b"say_ready")
    snip_runner.buffer_stdio = function(b"buffer_stdio")
    snip_exit.end = function(b"end")
    fork: "Callable[[], None]" = function(b"fork_runners")
    return fork


fork_runners = warm_up()
snip_runner.make_twins()
gc.collect()
warmed = snip_runner.take_stock()
for _ in range(REHEARSALS):
    snip_runner.rehearse(warmed)
gc.collect()
gc.freeze()
fork_runners()
snip_runner.serve(warmed)
