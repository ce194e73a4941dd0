"""Serves the calls of a Python session. Runs confined.

A project's own interpreter loads these files too: they keep to Python 3.8.
"""

import snip_runner  # first, as it notes which modules a fresh interpreter has

import _signal  # type: ignore[import]
import _socket
import os
import sys
import time

import snip_cell
import snip_copies
import snip_exit
import snip_packages
import snip_processes
import snip_project
import snip_streams

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Callable, NoReturn

HERE = os.path.dirname(__file__)
EXIT_INTERRUPTED = 130
INT_SIZE = 4

channel = _socket.socket(fileno=snip_runner.JOB_FD)
is_interruptible = was_interrupted = False
# For each variable that the latest call set, what it was before.
shadowed: "dict[str, str | None]" = {}
exported: "list[str]" = []


def interrupt(_: int, frame: "FrameType | None") -> None:
    global was_interrupted
    if is_interruptible:
        was_interrupted = True
        snip_processes.interrupt_awaited(frame)
        raise KeyboardInterrupt


def receive() -> bytes:
    """Waits for a job, and takes over its stdin, stdout and stderr."""
    data, control, _, _ = channel.recvmsg(1 << 14, _socket.CMSG_SPACE(3 * INT_SIZE))
    if not control:
        os._exit(snip_runner.EXIT_CANNOT_RUN)
    snip_copies.adopt_streams(control[0][2])
    data += channel.recv(8 - len(data), _socket.MSG_WAITALL) if len(data) < 8 else b""
    while missing := 8 + int(data[:8], 16) - len(data):
        data += channel.recv(missing, _socket.MSG_WAITALL) or os._exit(snip_runner.EXIT_CANNOT_RUN)
    return data[8:]


def parse(data: bytes) -> "dict[str, list[str]]":
    job: "dict[str, list[str]]" = {"A": [], "E": []}
    for field in os.fsdecode(data).split("\0"):
        job.setdefault(field[:1], []).append(field[1:])
    if "SNIP_BUFFERED=1" in job["E"]:
        # Python takes an empty value for none. It goes first, so that the request's own wins.
        job["E"].insert(0, "PYTHONUNBUFFERED=")
    return job


def export(assignments: "list[str]") -> None:
    """Takes back the previous call's variables, and sets these."""
    assignments = snip_project.adjust(assignments)
    # Most calls bring only the same few of the daemon's own.
    if assignments == exported and all(name.startswith("SNIP_") for name in shadowed):
        return
    zone = os.environ.get("TZ")
    for name, before in shadowed.items():
        os.environ.pop(name, None)
        if before is not None:
            os.environ[name] = before
    shadowed.clear()
    exported[:] = assignments
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        shadowed.setdefault(name, os.environ.get(name))
        os.environ[name] = value
    if os.environ.get("TZ") != zone:
        time.tzset()
    snip_project.search(os.environ["PYTHONPATH"] if "PYTHONPATH" in shadowed else "")


def save(file: str, source: str) -> None:
    """Tracebacks and `inspect` read it. With no room for it, they go without."""
    try:
        with open(file, "wb", buffering=0) as saved:
            saved.write(os.fsencode(source))
    except OSError:
        pass


def attempt(step: "Callable[..., None]", *args: object) -> int:
    """Runs `step` where it can be interrupted, reports what it raises, and gives an exit code."""
    global is_interruptible
    try:
        is_interruptible = True
        step(*args)
        is_interruptible = False
        return 0
    except BaseException as error:
        is_interruptible = False
        failure = [snip_cell.trim(error)]
    code = snip_exit.report(failure.pop())
    return EXIT_INTERRUPTED if code == snip_exit.INTERRUPTED else code


def run_call(job: "dict[str, list[str]]", names: "dict[str, object]") -> int:
    file, source = job["F"][0], job["S"][0]
    parts = []

    def run_cell() -> None:
        parts.extend(snip_cell.compile_cell(source, file))
        snip_cell.show(snip_cell.evaluate(parts, names))

    export(job["E"])
    if "SNIP_BUFFERED=1" in job["E"] and not os.environ.get("PYTHONUNBUFFERED"):
        snip_streams.set_buffering(True)
    sys.argv = [file, *job["A"]]
    names["__file__"] = file
    names.setdefault("__annotations__", {})
    # It goes by line number alone, so one call's warning would silence another's.
    names.pop("__warningregistry__", None)
    save(file, source)
    # An import would miss a file that came within the same tick as its last look.
    sys.path_importer_cache.pop(job["C"][0], None)
    code = attempt(run_cell)
    if "matplotlib.pyplot" in sys.modules:
        code = attempt(snip_cell.close_figures, code != EXIT_INTERRUPTED) or code
    snip_processes.retire_fork_server()
    # Only a function can bring these lines into a later traceback.
    if not snip_cell.has_definitions(parts):
        snip_copies.discard(file)
    return code


def first_job() -> "dict[str, list[str]]":
    """Waits for it, and settles in its project."""
    if sys.argv[1:]:
        with open(int(sys.argv[1]), "rb") as handover:
            job = parse(handover.read())
        snip_project.settle(job["E"])
        return job
    channel.send(b"R")
    data = receive()
    job = parse(data)
    os.chdir(job["C"][0])
    snip_project.move(job["E"], data, channel.fileno())
    return job


def serve() -> "NoReturn":
    _signal.signal(_signal.SIGINT, _signal.SIG_IGN)
    job = first_job()
    os.set_inheritable(channel.fileno(), False)
    export(job["E"])
    sys.path.remove(HERE)
    snip_runner.enter_project()
    # A project's modules come before those that only this runner has loaded.
    for name in set(sys.modules) - snip_runner.STARTUP_MODULES:
        if os.path.exists(f"{name}.py") or os.path.exists(f"{name}/__init__.py"):
            del sys.modules[name]
    names = snip_runner.new_main(job["F"][0])
    snip_packages.watch()
    snip_cell.set_up()
    _signal.signal(_signal.SIGINT, interrupt)

    def run(job: "dict[str, list[str]]") -> int:
        global was_interrupted
        pid, was_interrupted = os.getpid(), False
        snip_streams.begin_call()
        code = run_call(job, names)
        if os.getpid() != pid:
            snip_exit.leave(code)
        snip_exit.flush_streams()
        snip_streams.end_call()
        # The snippet may have put a handler of its own there.
        _signal.signal(_signal.SIGINT, interrupt)
        # Whatever the code made of it, an interrupted call does not end `ok`, and is not saved.
        return EXIT_INTERRUPTED if was_interrupted and "P" in job else code

    while True:
        channel.send(bytes((ord("D"), snip_copies.serve_call(job, run))))
        snip_copies.end_call()
        snip_cell.await_call(channel.fileno())
        job = parse(receive())
