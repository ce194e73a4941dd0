"""Fits multiprocessing to a session, whose __main__ is no file to import again. Runs confined."""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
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
