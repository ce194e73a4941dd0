"""What the host can see of a daemon and its runs."""

import contextlib
import os
import re
import select
import signal
import uuid
from pathlib import Path

from harness import PATIENCE, SLOW, wait_until

FIRST_ID, BLOCK_SIZE = 0x70000000, 16384
BASE = Path("/sys/fs/cgroup")
HYBRID = not (BASE / "cgroup.controllers").exists()
# Long enough that a test never sees it end, and short enough to do no harm if it is left.
LONG = 50 * SLOW
# A process that must be killed outlasts the wait for it, or it would pass by ending of itself.
OUTLASTING = 2 * PATIENCE


def read(path):
    with contextlib.suppress(OSError):
        with open(path, "rb", buffering=0) as file:
            return file.read().decode(errors="replace")
    return ""


def status_of(pid):
    return dict(re.findall(r"^(\w+):[ \t]*(.*)$", read(f"/proc/{pid}/status"), re.M))


def uid_of(pid):
    return int(status_of(pid).get("Uid", "-1").split()[0])


def every_pid():
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def living():
    states = ((pid, read(f"/proc/{pid}/stat").rpartition(") ")[2][:1]) for pid in every_pid())
    return [pid for pid, state in states if state not in ("", "Z")]


def named(name):
    """A zombie has no command line."""
    return [pid for pid in every_pid() if read(f"/proc/{pid}/cmdline").startswith(name + "\0")]


def children(pid, program):
    """The monitor's children whose command line holds `program`."""
    pids = map(int, read(f"/proc/{pid}/task/{pid}/children").split())
    return [child for child in pids if program in read(f"/proc/{child}/cmdline")]


def init_of(pid):
    """The first process of the sandbox that `pid` is in."""
    inside = os.readlink(f"/proc/{pid}/ns/pid")
    assert inside != os.readlink("/proc/self/ns/pid"), f"{pid} is in no sandbox"
    for each in every_pid():
        with contextlib.suppress(OSError, KeyError):
            if os.readlink(f"/proc/{each}/ns/pid") == inside:
                if status_of(each)["NSpid"].split()[-1] == "1":
                    return each
    raise ProcessLookupError(pid)


@contextlib.contextmanager
def held(pid):
    """A pidfd, and only for a process that descends from the tests: a pid may be stale."""
    pidfd = os.pidfd_open(pid)
    try:
        ancestor = pid
        while (ancestor := int(status_of(ancestor).get("PPid", 0))) != os.getpid():
            if ancestor == 0:
                raise ProcessLookupError(f"{pid} is no process of this test")
        yield pidfd
    finally:
        os.close(pidfd)


def kill_held(pidfd):
    with contextlib.suppress(ProcessLookupError):
        signal.pidfd_send_signal(pidfd, signal.SIGKILL)
    assert select.select([pidfd], [], [], PATIENCE)[0], "gave up waiting for a process to die"


def kill(pid):
    with held(pid) as pidfd:
        kill_held(pidfd)


def cgroups_of(pid):
    """A process's cgroup directories, by controller; "" is the v2 one."""
    found = {}
    for _, names, path in (line.split(":", 2) for line in read(f"/proc/{pid}/cgroup").split()):
        for name in set(names.split(",")) & {"", "memory", "cpu", "pids"}:
            found[name] = BASE / (name or ("unified" if HYBRID else "")) / path.lstrip("/")
    return found


class Sleeper:
    """A run that stays alive, with a process that the host can find. Use it in a `with`."""

    def __init__(self, daemon, language="shell", uid=0, connection=None, **fields):
        self.name = f"sleeper-{uuid.uuid4().hex}"
        code = {
            "shell": f"exec -a {self.name} sleep {OUTLASTING}",
            "python": f"import os; os.execv('/bin/sleep', ['{self.name}', '{OUTLASTING}'])",
            "ruby": f"exec(['/bin/sleep', '{self.name}'], '{OUTLASTING}')",
        }[language]
        self.connection = connection or daemon.connect(uid=uid)
        self.connection.send(
            id=self.name, language=language, code=code, timeout_ms=LONG * 1000, **fields
        )

    def started(self):
        return named(self.name)

    def wait(self):
        self.pid = wait_until(self.started, "the run to start")[0]
        self.uid = uid_of(self.pid)
        return self

    def cancel(self):
        return self.connection.ask(op="cancel", id=self.name)

    def __enter__(self):
        return self.wait()

    def __exit__(self, *_):
        self.connection.close()


def processes_in_block(uid):
    """Every process under an id of the daemon that leased `uid`."""
    block = (uid - FIRST_ID) // BLOCK_SIZE
    return [pid for pid in living() if (uid_of(pid) - FIRST_ID) // BLOCK_SIZE == block]


def settle(daemon):
    """Waits until nothing runs or is being built, and returns the status."""

    def quiet():
        status = daemon.ask(op="status")
        busy = status.running or status.queued or any(pool["building"] for pool in status.pools)
        return None if busy else status

    return wait_until(quiet, "the daemon to settle")


def parked(daemon, language="shell"):
    return sum(pool["parked"] for pool in settle(daemon).pools if pool["language"] == language)


def rule_text(rule):
    """The policy line that a `file:line` names."""
    file, _, line = rule.rpartition(":")
    return Path(file).read_text().splitlines()[int(line) - 1]


def denied(result):
    return {denial["what"]: denial["rule"] for denial in result.get("denials", [])}


def pinned(which=slice(1)):
    """A wrapper that keeps a command on these of our processors."""
    return ["taskset", "--cpu-list", ",".join(map(str, sorted(os.sched_getaffinity(0))[which]))]
