"""Ends a snippet as the interpreter would, without taking the interpreter apart. Runs confined.

Python's own exit frees every module, which takes longer than most snippets do. Here only what the
snippet made is freed. If anything is left that an exit would act on, Python's own exit follows.
"""

import _signal  # type: ignore[import]
import _thread
import atexit
import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, NoReturn

INTERRUPTED = -1
STANDARD_LIBRARY = os.path.dirname(os.__file__) + "/lib-dynload/"
PLAIN_TYPES: "set[type]" = {dict, list, set, tuple, type(sys), type(len), type(lambda: 0)}
# The modules that were there before the snippet.
kept: "set[str]" = set()
last_kept = ""
end = os._exit
# Calls a function from where Python puts a warning that has no frame to blame.
call_unseen = eval(compile("lambda function, *args: function(*args)", "sys", "eval"))
if sys.version_info >= (3, 13):
    call_unseen.__code__ = call_unseen.__code__.replace(co_filename="<sys>", co_firstlineno=0)


def mark_start() -> None:
    """What exists by now is not the snippet's, and the collector need never visit it."""
    global last_kept
    last_kept = next(reversed(sys.modules))
    kept.update(sys.modules)
    kept.discard("__main__")
    gc.freeze()


def report(error: BaseException) -> int:
    """Deals with an exception that nothing caught, and returns the exit code."""
    if isinstance(error, SystemExit):
        if error.code is None or isinstance(error.code, int):
            return (error.code or 0) & 0xFF
        print(error.code, file=sys.stderr or sys.__stderr__)
        return 1
    details = sys.last_type, sys.last_value, sys.last_traceback = (
        type(error), error, error.__traceback__,
    )  # fmt: skip
    try:
        sys.excepthook(*details)
    except SystemExit as request:
        return report(request)
    except BaseException as failure:
        trace = failure.__traceback__ and failure.__traceback__.tb_next
        print("Error in sys.excepthook:", file=sys.stderr)
        sys.__excepthook__(type(failure), failure.with_traceback(trace), trace)
        print("\nOriginal exception was:", file=sys.stderr)
        sys.__excepthook__(*details)
    return INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1


def flush_streams() -> bool:
    try:
        for stream in sys.stdout, sys.stderr:
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()
    except Exception:
        return False
    return True


def attached(stream: "Any") -> "Any":
    """One whose buffer the snippet has taken for a stream of its own cannot be flushed."""
    try:
        getattr(stream, "closed", None)
    except ValueError:
        return None
    return stream


def loaded_foreign_code(names: "list[str]") -> bool:
    """Native libraries have exit handlers and buffers of their own."""
    for name in names:
        module = sys.modules.get(name)
        file = str(vars(module).get("__file__")) if type(module) is type(sys) else ""
        if name == "_ctypes" or (file.endswith(".so") and not file.startswith(STANDARD_LIBRARY)):
            return True
    return False


def own_modules() -> "list[str]":
    """In order. It looks from the end, since a fork copies the page of every name that it reads."""
    names = []
    for name in reversed(sys.modules):
        if name is last_kept:
            break
        if name not in kept:
            names.append(name)
    return ["__main__", *reversed(names)]


def has_finalizers() -> bool:
    """True if something that the snippet made is still there, and would act on being freed."""
    for kind in set(map(type, gc.get_objects())) - PLAIN_TYPES:
        if hasattr(kind, "__del__"):
            return True
    return False


def free_snippet() -> bool:
    """Follows Python's own order. False if that left work for Python's exit to do."""
    # Only the real exit stops daemon threads before it frees what they use.
    if not kept or _thread._count():
        return False
    names = own_modules()
    if loaded_foreign_code(names) or not flush_streams():
        return False
    # This pass puts owners before what they own, so that the next closes wrappers before files.
    call_unseen(gc.collect)
    sys.last_type = sys.last_value = sys.last_traceback = None
    sys.stdin = sys.__stdin__
    sys.stdout, sys.stderr = attached(sys.__stdout__), attached(sys.__stderr__)
    for name in names:
        if name in sys.modules:
            call_unseen(sys.modules.__delitem__, name)
    call_unseen(gc.collect)
    return not has_finalizers() and flush_streams()


def rehearse() -> None:
    loaded_foreign_code(own_modules())
    flush_streams()
    call_unseen(gc.collect)
    has_finalizers()


def leave(code: int) -> "NoReturn":
    if "threading" in sys.modules:
        sys.modules["threading"]._shutdown()
    atexit._run_exitfuncs()
    is_done = free_snippet()
    if code == INTERRUPTED:
        flush_streams()
        _signal.signal(_signal.SIGINT, _signal.SIG_DFL)
        os.kill(os.getpid(), _signal.SIGINT)
    if is_done:
        # Where ctypes was there first, nothing shows whether the snippet filled C's buffers.
        if "ctypes" in kept:
            sys.modules["ctypes"].pythonapi.fflush(None)
        end(code)
    gc.unfreeze()
    raise SystemExit(code)
