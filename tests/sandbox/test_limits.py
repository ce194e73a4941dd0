"""Hogs, each bounded so that it does no harm if its limit fails, beside a neighbour."""

import os
import signal

import uuid

import host
import pytest
from harness import AMPLE_MS, SLOW, wait_until
from host import LONG, OUTLASTING, denied, rule_text

pytestmark = pytest.mark.guest
BOTH = pytest.mark.parametrize("path", ["forked", "fresh"])


@pytest.fixture
def hog(daemon):
    """Runs a hog while another run is in progress, and checks that the other is unharmed."""

    def run(code, path="forked", **fields):
        with daemon.connect() as neighbour:
            neighbour.ask(id=1, language="shell", code="echo; cat", stdin_open=True, stream=True)
            if path == "forked":
                result = daemon.python(code, **fields)
            else:
                result = daemon.shell('python3 -Sc "$1"; exit', args=[code], **fields)
            end = neighbour.ask(op="stdin", id=1, eof=True)
        assert end.status == "ok" and "denials" not in end
        return result

    return run


@BOTH
def test_a_memory_hog_is_ended(hog, path):
    code = "print('before'); block = b'x' * (%d << 20); print('after')"
    result = hog(code % 200, path, memory_mb=64)

    assert (result.status, result.exit_code, result.stdout) == ("memory_limit", 137, "before\n")
    assert "64 MiB" in result.message and result.stderr.endswith(result.message + "\n")
    assert rule_text(denied(result)["memory"]).startswith("max_memory =")
    assert hog(code % 20, path, memory_mb=64).memory_peak_bytes > 20 << 20


def test_memory_can_be_raised_above_the_default(start):
    daemon = start("[defaults]\nmemory = 32M")
    code = "print(len(b'x' * (60 << 20)))"

    assert daemon.python(code).status == "memory_limit"
    assert daemon.python(code, memory_mb=128).status == "ok"


def test_a_child_that_runs_out_of_memory_ends_the_whole_run(daemon):
    result = daemon.shell(f"python3 -Sc \"b'x' * (200 << 20)\"; sleep {LONG}", memory_mb=64)

    assert result.status == "memory_limit"


@pytest.mark.parametrize("policy", ["", "[language python]\ntemplate ="], ids=["forked", "fresh"])
def test_a_limit_below_what_the_runtime_holds_is_a_memory_limit(start, policy):
    assert start(policy).python("b'x' * (8 << 20)", memory_mb=1).status == "memory_limit"


def test_socket_buffers_do_not_escape_the_memory_limit(start):
    code = """
import contextlib, socket
server, held, queued = socket.create_server(("127.0.0.1", 0)), [], 0
for _ in range(100):
    held += socket.create_connection(server.getsockname()), server.accept()[0]
    held[-1].setblocking(False)
    with contextlib.suppress(BlockingIOError):
        for _ in range(3):
            queued += held[-1].send(bytes(1 << 20))
print(queued >> 20)
"""
    result = start("[defaults]\nmemory = 64M").python(code)

    assert result.status == "memory_limit" or int(result.stdout) < 64


@BOTH
def test_a_task_hog_is_held_at_its_limit(hog, path):
    result = hog(
        f"""
import os, time
for made in range(600):
    try:
        if os.posix_spawn("/bin/sleep", ["sleep", "{LONG}"], {{}}) == 0:
            break
    except BlockingIOError:
        break
print(made)
""",
        path,
    )

    assert result.status == "ok" and 504 < int(result.stdout) < 512
    assert rule_text(denied(result)["tasks"]) == "tasks = 512"


@BOTH
def test_a_cpu_hog_is_ended(hog, path):
    result = hog("while True: pass", path, cpu_limit_ms=300)

    assert (result.status, result.exit_code) == ("cpu_limit", 152) and result.cpu_ms >= 300
    assert "cpu_limit" in denied(result)
    assert hog("import time; time.sleep(0.5)", path, cpu_limit_ms=300 * SLOW).status == "ok"


def test_cpu_bandwidth_is_capped(start):
    daemon = start("[defaults]\ncpus = 0.2")
    result = daemon.shell("while :; do :; done & while :; do :; done", timeout_ms=2000)

    # An upper bound only: a busy machine gives less. A part of a period may come on top.
    assert result.cpu_ms < 0.2 * result.duration_ms + 200


@BOTH
def test_a_disk_hog_fills_only_its_own_scratch_space(hog, path):
    result = hog(
        """
written = 0
try:
    for place in ("/tmp", "/dev/shm", "."):
        with open(place + "/big", "wb", buffering=0) as file:
            for _ in range(100):
                written += file.write(bytes(1 << 20))
finally:
    print(written >> 20)
""",
        path,
    )

    assert (result.status, result.stdout) == ("error", "255\n") and "No space left" in result.stderr
    assert rule_text(denied(result)["scratch"]) == "scratch = 256M"


@BOTH
def test_an_output_hog_keeps_its_head_and_tail_and_runs_on(hog, path):
    result = hog("print('first'); print('é' * (3 << 20)); print('last')", path)

    assert result.status == "ok" and result.truncated == {"stdout": (6 << 20) + 12}
    assert result.stdout.startswith("first\né") and result.stdout.endswith("é\nlast\n")
    assert " bytes cut ...]" in result.stdout and "stdout_base64" not in result
    assert (1 << 20) - 16 < len(result.stdout.encode()) <= 1 << 20
    assert rule_text(denied(result)["max_output"]) == "max_output = 1M"


def test_a_timeout_kills_every_process_and_keeps_what_was_printed(daemon):
    name = f"stray-{uuid.uuid4().hex}"
    stray = f"setsid bash -c 'exec -a {name} sleep {LONG}'"
    code = f"printf partial; trap '' TERM; {stray} & wait"
    result = daemon.shell(code, timeout_ms=AMPLE_MS)

    assert (result.status, result.exit_code, result.stdout) == ("timeout", 124, "partial")
    assert result.stderr == f"snipd: {result.message}\n" and "timed out" in result.message
    assert host.named(name) == []


def test_everything_is_dead_before_the_result_is_sent(daemon):
    name = f"stray-{uuid.uuid4().hex}"
    result = daemon.shell(
        f"(exec -a {name} sleep {LONG}) & until grep -qs ^{name} /proc/$!/cmdline; do :; done"
    )

    assert result.status == "ok" and host.named(name) == []


def test_a_stray_dies_with_its_run_and_not_with_the_answer(start):
    """The front is stopped, so no answer can go. The stray holds no pipe that would delay one."""
    daemon = start()
    main, stray = (f"{part}-{daemon.process.pid}" for part in ("main", "stray"))
    code = f"(exec -a {stray} sleep {OUTLASTING}) &>/dev/null & exec -a {main} sleep {LONG}"
    with daemon.connect() as connection:
        connection.send(language="shell", code=code, timeout_ms=LONG * 1000)
        (pid,) = wait_until(lambda: host.named(stray) and host.named(main), "both to start")
        (front,) = host.children(daemon.process.pid, "snipd-front")
        os.kill(front, signal.SIGSTOP)
        try:
            host.kill(pid)
            wait_until(lambda: not host.named(stray), "the stray to die")
            assert daemon.audit() == [], "the run was given up, and only that ended the stray"
        finally:
            os.kill(front, signal.SIGCONT)

        assert connection.read().status == "signal"


def test_a_stopped_process_still_times_out(daemon):
    assert daemon.shell("kill -STOP $$", timeout_ms=200).status == "timeout"
