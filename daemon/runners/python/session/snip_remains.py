"""Clears up the processes and threads that do not go back with a session. Runs confined."""

import _signal  # type: ignore[import]
import gc
import os
import select
import sys
import time

import snip_runner

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COPY_NAME = b"snip-copy"
PAUSE = 0.0005
EXIT_UNKNOWN = 255


class Process:
    def __init__(self, pid: int) -> None:
        head, _, tail = snip_runner.read_file(f"/proc/{pid}/stat").rpartition(b") ")
        fields = tail.split()
        self.is_copy = head.partition(b"(")[2] == COPY_NAME
        self.is_alive = fields[0] not in b"ZX" or int(fields[17]) > 1
        self.parent = int(fields[1])
        # Time is counted in ticks here, so the pid settles a tie.
        self.birth = int(fields[19]), pid
        # A fork of the interpreter has its stack at the same address.
        self.stack = fields[25]


def processes() -> "dict[int, Process]":
    found = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        try:
            if pid != 1 and (process := Process(pid)).is_alive:
                found[pid] = process
        except (OSError, IndexError):
            pass  # It has just ended.
    return found


def kill(pid: int) -> None:
    try:
        os.kill(pid, _signal.SIGKILL)
    except ProcessLookupError:
        pass


def has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def memory_in_use() -> int:
    """An estimate, since a sandbox cannot see its cgroup."""
    scratch = os.statvfs("/snip")
    total = (scratch.f_blocks - scratch.f_bfree) * scratch.f_frsize
    for pid in processes():
        try:
            words = snip_runner.read_file(f"/proc/{pid}/smaps_rollup").split()
            total += int(words[words.index(b"Pss_Anon:") + 1]) * 1024
        except (OSError, ValueError):
            pass
    return total


def end_processes(copies: "set[int]", jobs: "set[tuple[int, int]]") -> "set[int]":
    """Spares `copies`, and the processes with the births in `jobs` with their descendants.

    Returns those of the latter that are alive.
    """
    while True:
        found = processes()
        own = found.pop(os.getpid())
        spared = {pid for pid, p in found.items() if p.birth in jobs and p.stack != own.stack}
        while more := {pid for pid, p in found.items() if p.parent in spared} - spared:
            spared |= more
        doomed = set(found) - spared - copies
        if not doomed:
            return spared
        for pid in doomed:
            kill(pid)
        time.sleep(PAUSE)


def instances(module: str, name: str) -> "list[Any]":
    """gc.get_objects() would write to every object, and so copy a checkpoint's pages."""
    kinds = [getattr(sys.modules.get(module), name, None)]
    if not isinstance(kinds[0], type):
        return []
    for kind in kinds:
        kinds += type.__subclasses__(kind)
    return [item for item in gc.get_referrers(*kinds) if issubclass(type(item), kinds[0])]


def mend_loops() -> "set[int]":
    """Gives event loops kernel objects of their own. Returns the descriptors that it replaced."""
    for selector in instances("selectors", "EpollSelector"):
        if selector.get_map() is not None:
            selector._selector.close()
            selector._selector = select.epoll()
            for key in list(selector.get_map().values()):
                selector.unregister(key.fd)
                selector.register(key.fileobj, key.events, key.data)
    replaced = set()
    for loop in instances("asyncio.selector_events", "BaseSelectorEventLoop"):
        if not loop.is_closed():
            replaced |= {loop._ssock.fileno(), loop._csock.fileno()}
            loop._close_self_pipe()
            loop._make_self_pipe()
    return replaced


def watch_orphan(child: "Any") -> None:
    """For a Popen whose process is now init's child. Only init hears how it ends."""

    def poll(**_: object) -> "Any":
        if child.returncode is None and not os.path.exists(f"/proc/{child.pid}"):
            child.returncode = EXIT_UNKNOWN
        return child.returncode

    def try_wait(_: int) -> "tuple[int, int]":
        time.sleep(10 * PAUSE)
        poll()
        return 0, 0

    child._internal_poll, child._try_wait = poll, try_wait


def mend_objects(spared: "set[int]") -> "set[int]":
    """Tells the standard library what is gone, for which it would wait. Returns as mend_loops()."""
    for pool in instances("concurrent.futures.thread", "ThreadPoolExecutor"):
        pool._threads.clear()
        pool._idle_semaphore = type(pool._idle_semaphore)(0)
    for pool in instances("concurrent.futures.process", "ProcessPoolExecutor"):
        pool._broken = "The pool's processes did not go back with the session"
    for pool in instances("multiprocessing.pool", "Pool"):
        pool._state = "TERMINATE"
    # It would take a process that is not its child for one that has succeeded.
    for child in instances("subprocess", "Popen"):
        if child.pid in spared:
            watch_orphan(child)
        elif child.returncode is None:
            child.returncode = -_signal.SIGKILL
    for child in instances("multiprocessing.process", "BaseProcess"):
        if child._parent_pid:
            child._parent_pid = os.getpid()
        if getattr(child, "_popen", None) and child._popen.returncode is None:
            child._popen.returncode = -_signal.SIGKILL
    return mend_loops()
