"""`timeout_ms` counts the time that a run would have taken alone."""

import contextlib
import subprocess

import pytest
from harness import SLOW
from host import LONG, denied, pinned

pytestmark = pytest.mark.guest
PIN = pinned(slice(-1, None))
# Other tests load the machine too, by more than the shipped stretch allows for.
PATIENT = "[defaults]\ntimeout_stretch = 100\n"
LIMIT_MS = 900 * min(SLOW, 4)
NEED_S = LIMIT_MS / 1000 * 0.6


@contextlib.contextmanager
def host_is_busy():
    """Two loops of the host's own, on the processor that PIN names."""
    loop = [*PIN, "bash", "-c", f"until ((SECONDS > {LONG})); do :; done"]
    with contextlib.ExitStack() as stack:
        for _ in range(2):
            # With autogroups, all that is in one session shares one weight across the processors.
            process = subprocess.Popen(loop, start_new_session=True)
            stack.callback(stack.enter_context(process).kill)
        yield


WORK = {
    "one thread": f"import time\nwhile time.process_time() < {NEED_S}: pass",
    "threads": f"""
import hashlib, threading, time
def work():
    while time.process_time() < {NEED_S}: hashlib.sha256(bytes(1 << 16))
for _ in range(3): threading.Thread(target=work).start()
""",
    "short processes": f"""
import os
while sum(os.times()[:4]) < {NEED_S}: os.waitpid(os.posix_spawn("/bin/true", ["true"], {{}}), 0)
""",
    "sleeping and working in turn": f"""
import time
for turn in range(1, 5):
    time.sleep({NEED_S} / 16)
    while time.process_time() < {NEED_S} * turn * 3 / 16: pass
""",
}


@pytest.mark.parametrize("kind", WORK)
def test_waiting_for_the_hosts_programs_is_not_charged(start, kind):
    daemon = start(PATIENT, wrapper=PIN)
    daemon.python("")
    with host_is_busy():
        result = daemon.python(WORK[kind], timeout_ms=LIMIT_MS)

    assert result.status == "ok" and result.cpu_wait_ms > result.cpu_ms / 2
    assert daemon.audit()[-1].cpu_wait_ms == result.cpu_wait_ms


def test_nor_is_waiting_for_other_runs(start):
    daemon = start(f"{PATIENT}[user 4001]\ntiers = read-only\n", wrapper=PIN)
    with daemon.connect() as one, daemon.connect(uid=4001) as other:
        for connection in (one, other) * 2:
            connection.send(language="python", code=WORK["one thread"], timeout_ms=LIMIT_MS)
        results = [connection.read() for connection in (one, other) * 2]

    assert {result.status for result in results} == {"ok"}
    assert max(result.duration_ms for result in results) > LIMIT_MS


@pytest.mark.parametrize(
    "code, cpus",
    [
        ("while :; do :; done", 1),
        ("while :; do :; done", 0.25),
        ("for _ in 1 2 3 4 5; do while :; do :; done & done; wait", 1),
        ("while :; do /bin/true; done", 1),
    ],
    ids=["a loop", "its own cap", "its own threads", "its own processes"],
)
def test_a_run_gets_no_more_than_its_time(start, code, cpus):
    daemon = start(f"{PATIENT}cpus = {cpus}\n", wrapper=PIN)
    result = daemon.shell(code, timeout_ms=LIMIT_MS)

    assert result.status == "timeout" and "fault" not in result
    assert result.cpu_ms < LIMIT_MS * cpus * 1.3


def test_a_sleep_is_charged_on_a_busy_machine_too(start):
    daemon = start(PATIENT, wrapper=PIN)
    with host_is_busy():
        result = daemon.python(f"import time; time.sleep({LIMIT_MS} / 500)", timeout_ms=LIMIT_MS)

    assert result.status == "timeout" and "fault" not in result


def test_a_sleep_stays_charged_when_work_follows_it(start):
    code = f"sleep {LIMIT_MS / 1000 * 0.8}; while :; do /bin/true; done"
    result = start(PATIENT, wrapper=PIN).shell(code, timeout_ms=LIMIT_MS)

    assert result.status == "timeout" and "fault" not in result
    assert result.cpu_ms < LIMIT_MS * 0.6


def test_processes_that_wake_together_do_not_hide_a_sleep(start):
    code = f"""
import os, time
for _ in range(40):
    if os.fork() == 0:
        while True: time.sleep(0.05 - time.time() % 0.05)
time.sleep({LIMIT_MS} / 250)
"""
    result = start(PATIENT, wrapper=PIN).python(code, timeout_ms=LIMIT_MS)

    assert result.status == "timeout" and "fault" not in result


def test_a_run_that_is_stopped_short_of_its_time_is_told_that_it_was_not_its_fault(start):
    daemon = start("[defaults]\ntimeout_stretch = 1.1\n", wrapper=PIN)
    with host_is_busy():
        result = daemon.shell("while :; do :; done", timeout_ms=LIMIT_MS)

    assert (result.status, result.exit_code, result.fault) == ("timeout", 124, "overload")
    assert "too busy" in result.message and list(denied(result)) == ["timeout_stretch"]
    assert daemon.audit()[-1].fault == "overload"
