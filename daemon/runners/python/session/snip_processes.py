"""Fits multiprocessing and subprocess to a session. Runs confined."""

import _signal  # type: ignore[import]
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

WORKER_MAIN = os.path.dirname(__file__) + "/snip_worker.py"
# Fork servers of earlier calls. Each ends with its last worker.
retired: "list[int]" = []


def fork_by_default(context: "Any") -> None:
    """Only a fork has what earlier calls defined. set_start_method() could not be called twice."""
    context._default_context._default_context = context.ForkContext()


def replace_workers_main(spawn: "Any") -> None:
    """A worker that starts afresh would otherwise run the call again."""
    describe = spawn.get_preparation_data

    def get_preparation_data(name: str) -> "Any":
        return {**describe(name), "init_main_from_path": WORKER_MAIN}

    spawn.get_preparation_data = get_preparation_data


def start_jobs_apart(subprocess: "Any") -> None:
    """In a background session a snippet's own Popen is a job, which an interrupt must spare."""
    if os.environ.get("SNIP_BACKGROUND") != "1":
        return
    start = subprocess.Popen.__init__

    def __init__(self: "Any", *args: object, **options: object) -> None:
        is_snippets = sys._getframe(1).f_globals is vars(sys.modules["__main__"])
        if is_snippets and not {"process_group", "preexec_fn", "start_new_session"} & set(options):
            options["start_new_session"] = self._is_apart = True
        start(self, *args, **options)

    subprocess.Popen.__init__ = __import__("functools").wraps(start)(__init__)


def interrupt_awaited(frame: "FrameType | None") -> None:
    """A job that the call is waiting for is its foreground."""
    while frame:
        job: "Any" = frame.f_globals.get("__name__") == "subprocess" and frame.f_locals.get("self")
        if getattr(job, "_is_apart", False) and getattr(job, "pid", None):
            try:
                os.killpg(job.pid, _signal.SIGINT)
            except ProcessLookupError:
                pass
            return
        frame = frame.f_back


def has_ended(pid: int) -> bool:
    try:
        return os.waitpid(pid, os.WNOHANG)[0] != 0
    except ChildProcessError:
        return True


def retire_fork_server() -> None:
    """Its workers inherit the streams and variables of the call that started it."""
    retired[:] = [pid for pid in retired if not has_ended(pid)]
    server: "Any" = getattr(sys.modules.get("multiprocessing.forkserver"), "_forkserver", None)
    if getattr(server, "_forkserver_pid", None):
        with server._lock:
            retired.append(server._forkserver_pid)
            os.close(server._forkserver_alive_fd)
            server._forkserver_pid = server._forkserver_alive_fd = None
