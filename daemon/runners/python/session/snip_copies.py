"""Lets a session go back: `recover`, `checkpoint` and `restore`. Runs confined.

The live interpreter is always the parent. "Going back" in ../../README.md has the protocol.
"""

import _imp
import _signal  # type: ignore[import]
import _socket
import _thread
import fcntl
import marshal
import os
import sys
import time
from _json import encode_basestring_ascii
from _struct import pack  # type: ignore[import]

import snip_descriptors
import snip_remains
import snip_runner
import snip_scratch

try:
    import _ctypes
except ImportError:
    pass  # native() says so, to a call that needs it.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable, Dict, List

    Job = Dict[str, List[str]]

LIBRARY = os.path.dirname(__file__) + "/copy.so"
REPORT = "/snip/out/report"
SIOCOUTQ = 0x5411
SPARE_BYTES = 16 << 20
MOST_NAMED = 5

functions: "dict[str, Any]" = {}
# For each name, the pid and the address of its process.
checkpoints: "dict[str, tuple[int, str]]" = {}
keeper = 0
# Copies that end once the call has been answered.
dismissed: "list[int]" = []
latest = snip_scratch.Snapshot()
outputs: "set[int]" = set()
notes: "list[str]" = []


def native(name: str) -> "Any":
    """A function of the library, which keeps the interpreter's lock."""
    if name not in functions:
        if "_ctypes" not in globals():
            raise OSError("this Python has no ctypes")
        ctypes: "Any" = _ctypes
        flags = ctypes.FUNCFLAG_CDECL | ctypes.FUNCFLAG_PYTHONAPI
        kind = type(ctypes.CFuncPtr)("Function", (ctypes.CFuncPtr,), {"_flags_": flags})
        functions[name] = kind(ctypes.dlsym(ctypes.dlopen(LIBRARY), name))
    return functions[name]


def variable(job: "Job", name: str) -> str:
    return dict(field.split("=", 1) for field in job["E"] if "=" in field).get(name, "")


def tell_init(tag: bytes, number: int, more: bytes = b"") -> None:
    os.write(snip_runner.JOB_FD, tag + pack("i", number) + more)


def list_checkpoints() -> None:
    """Tells init their names, and the caller of any that have died."""
    alive = {pid for pid, process in snip_remains.processes().items() if process.is_copy}
    for name in [name for name, (pid, _) in checkpoints.items() if pid not in alive]:
        del checkpoints[name]
        notes.append(f"Checkpoint {name!r} is gone: its process was killed.")
    names = os.fsencode("".join(f"{name} " for name in checkpoints))
    tell_init(b"L", len(names), names)


class State:
    """What a fork does not keep, or would change."""

    def __init__(self, job: "Job", is_checkpoint: bool) -> None:
        global latest

        def find_room() -> int:
            free = (int(variable(job, "SNIP_MEMORY_MB")) << 20) - snip_remains.memory_in_use()
            free -= SPARE_BYTES
            # A keeper leaves the call at least as much as its copies take.
            return free if is_checkpoint else (free - latest.size()) // 2

        self.descriptors = snip_descriptors.Descriptors(outputs)
        self.files = snip_scratch.Snapshot()
        self.files.take(latest, self.descriptors.files, find_room)
        if is_checkpoint and (names := self.files.left_out()):
            raise OSError(f"there is no memory for a copy of {names[0]!r}; raise memory_mb")
        latest = self.files
        self.has_children = snip_remains.has_children()
        self.jobs: "set[tuple[int, int]]" = set()
        if "SNIP_BACKGROUND=1" in job["E"]:
            self.jobs = {process.birth for process in snip_remains.processes().values()}
        try:
            self.directory = os.getcwd()
        except FileNotFoundError:
            self.directory = "."

    def fork(self, address: "str | None") -> int:
        """Returns the copy's pid, and 0 in a process that is to carry on from it."""
        make = native("copy_make")
        # The standard three come with each job. Only a keeper still needs this call's.
        fds = self.descriptors.numbers() + ([0, 1, 2] if address else [])
        generator = getattr(sys.modules.get("random"), "_inst", None)
        numbers = generator and generator.getstate()
        # A successor runs the handlers for after a fork, which may miss those for before one.
        hook, sys.unraisablehook = sys.unraisablehook, id
        _imp.acquire_lock()
        pid: int = make(address and address.encode(), pack(f"{len(fds)}i", *fds), len(fds),
                        _thread._count())  # fmt: skip
        sys.unraisablehook = hook
        if pid:
            _imp.release_lock()
        elif generator:
            generator.setstate(numbers)
        if pid < 0:
            raise OSError(-pid, f"fork: {os.strerror(-pid)}")
        return pid

    def take_over(self, job: "Job", sent: "list[str]") -> None:
        """Makes this process the runner, and all else as it was."""
        tell_init(b"T", os.getpid())
        # Until init has read that, it would take the old runner's end for the session's.
        while any(fcntl.ioctl(snip_runner.JOB_FD, SIOCOUTQ, bytes(4))):
            time.sleep(snip_remains.PAUSE)
        copies = {keeper, *(pid for pid, _ in checkpoints.values())}
        spared = snip_remains.end_processes(copies, self.jobs)
        self.put_files_back(sent)
        with open("/proc/self/oom_score_adj", "wb", buffering=0) as score:
            score.write(b"1000")
        streams = set(self.descriptors.streams)
        if streams or spared or self.has_children or native("copy_lost_threads")():
            streams -= snip_remains.mend_objects(spared)
        list_checkpoints()
        self.note_losses(job, bool(spared), bool(streams))

    def put_files_back(self, sent: "list[str]") -> None:
        try:
            restoration = snip_scratch.Restoration(self.files, sent)
            restoration.run()
            for path, why in list(restoration.failed.items())[:MOST_NAMED]:
                notes.append(f"{path!r} did not go back: {why}.")
            if len(restoration.failed) > MOST_NAMED:
                notes.append(f"Nor did {len(restoration.failed) - MOST_NAMED} more files.")
            notes.extend(self.descriptors.mend(snip_scratch.DEVICE, restoration.made_anew))
            os.chdir(self.directory)
        except OSError as error:
            notes.append(f"Not all of the files went back: {error}.")

    def note_losses(self, job: "Job", has_jobs: bool, had_streams: bool) -> None:
        lost = {
            "threads": native("copy_lost_threads")(),
            "child processes": self.has_children and not has_jobs,
            "open pipes and sockets": had_streams,
            "what was in shared memory": self.files.misses_shared_memory(),
        }
        if any(lost.values()):
            notes.append(f"These did not come back: {', '.join(filter(lost.get, lost))}.")
        if has_jobs:
            notes.append("Background jobs still run, but their exit codes will read as 255.")
        workspace, database = variable(job, "SNIP_WORKSPACE"), variable(job, "SNIP_DATABASE")
        if variable(job, "SNIP_WORKSPACE_MODE") == "rw":
            notes.append(f"Writes to the workspace {workspace!r} were not undone.")
        if variable(job, "SNIP_DATABASE_MODE") == "rw" and not database.startswith("/snip/files/"):
            notes.append("Writes to the database were not undone.")


def keep(job: "Job") -> bool:
    """Leaves a keeper for this call. False in its successor, once the call has been undone."""
    global keeper
    try:
        state = State(job, is_checkpoint=False)
        keeper = state.fork(None)
    except (OSError, MemoryError) as error:
        notes.append(f"This call ran without `recover`: {str(error) or 'out of memory'}.")
        return True
    if keeper:
        tell_init(b"K", keeper)
        return True
    state.take_over(job, [])
    discard(job["F"][0])
    return False


def save(job: "Job") -> "Job | bool":
    """Saves the call's checkpoint, and says if it could. A successor gets its job instead."""
    name, address = job["P"][0], f"snip-copy-{os.urandom(8).hex()}"
    try:
        state = State(job, is_checkpoint=True)
        pid = state.fork(address)
    except (OSError, MemoryError) as error:
        note_unsaved(job, str(error) or "out of memory")
        return False
    if not pid:
        return succeed(state)
    if name in checkpoints:
        dismissed.append(checkpoints[name][0])
    checkpoints[name] = pid, address
    list_checkpoints()
    return True


def note_unsaved(job: "Job", why: str) -> None:
    name = job["P"][0]
    rest = " The earlier one of that name stays." if name in checkpoints else ""
    notes.append(f"Checkpoint {name!r} was not saved: {why}.{rest}")


def restore(job: "Job") -> None:
    """Hands the job to the checkpoint's successor, which ends this process. Returns on failure."""
    name = job["B"][0]
    try:
        link = _socket.socket(_socket.AF_UNIX)
        try:
            link.settimeout(None)
            link.connect(f"\0{checkpoints[name][1]}")
            link.sendmsg([b"J"], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, pack("3i", 0, 1, 2))],
                         _socket.MSG_NOSIGNAL)  # fmt: skip
            link.sendall(marshal.dumps((job, checkpoints, keeper, notes)), _socket.MSG_NOSIGNAL)
            link.shutdown(_socket.SHUT_WR)
            link.recv(1)
        finally:
            link.close()
    except (OSError, KeyError):
        pass
    list_checkpoints()
    why = " There may be too many processes, or too little memory." if name in checkpoints else ""
    notes.append(f"The session could not go back to {name!r}, so the code did not run.{why}")


def succeed(state: State) -> "Job":
    """Runs in a checkpoint's successor, and takes the call from the runner."""
    global checkpoints, keeper, notes
    accepted = native("copy_connection")()
    # The snippet may have closed one of the standard three.
    link = _socket.socket(fileno=fcntl.fcntl(accepted, fcntl.F_DUPFD_CLOEXEC, snip_runner.JOB_FD))
    os.close(accepted)
    link.settimeout(None)
    control = link.recvmsg(1, _socket.CMSG_SPACE(len(pack("3i", 0, 1, 2))))[1]
    if not control:
        os._exit(snip_runner.EXIT_CANNOT_RUN)
    adopt_streams(control[0][2])
    job: "Job"
    job, checkpoints, keeper, notes = marshal.loads(b"".join(iter(lambda: link.recv(1 << 16), b"")))
    if keeper and keeper in snip_remains.processes():
        os.kill(keeper, _signal.SIGRTMAX)
    state.take_over(job, job.get("N", []))
    link.close()
    return job


def adopt_streams(rights: bytes) -> None:
    """Makes the three descriptors that have arrived stdin, stdout and stderr."""
    for target, fd in enumerate(memoryview(rights).cast("i")):
        os.dup2(fd, target)
        # Where a snippet closed one of the three, a pipe has arrived in its place.
        if fd > 2:
            os.close(fd)


def discard(file: str) -> None:
    try:
        os.unlink(file)
    except OSError:
        pass


def report() -> None:
    if not notes:
        return
    text = " ".join(dict.fromkeys(notes))
    notes.clear()
    try:
        with open(REPORT, "ab") as file:
            file.write(f"message {encode_basestring_ascii(text)}\n".encode())
    except OSError:
        try:
            os.write(2, f"{text}\n".encode(errors="backslashreplace"))
        except OSError:
            pass  # The scratch space is full, and the snippet has closed stderr.


def serve_call(job: "Job", run: "Callable[[Job], int]") -> int:
    """Gives the exit code. It may return in another process, and even for a later job."""
    global keeper, latest
    if not outputs:
        outputs.update(os.fstat(fd).st_ino for fd in (1, 2))
    keeper, code = 0, 1
    if "K" not in job and not checkpoints:
        latest = snip_scratch.Snapshot()
    is_undone = "K" in job and not keep(job)
    if not is_undone and "B" in job:
        restore(job)
    elif not is_undone:
        code = run_and_save(job, run)
    report()
    return code


def run_and_save(job: "Job", run: "Callable[[Job], int]") -> int:
    while True:
        code = run(job)
        if "P" not in job:
            return code
        if code:
            note_unsaved(job, "the call failed")
            return code
        outcome = save(job)
        if isinstance(outcome, bool):
            return 0 if outcome else 1
        job = outcome


def end_call() -> None:
    """Follows the answer, since until then the call may yet be undone."""
    while dismissed:
        snip_remains.kill(dismissed.pop())
