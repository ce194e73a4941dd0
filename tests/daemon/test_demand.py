"""Runs are admitted by their demand, and no caller takes the last of anything."""

import contextlib
import os
import subprocess

import host
import pytest
from harness import SNIPCTL, SNIPD, encode, wait_until
from host import LONG, Sleeper, pinned

guest = pytest.mark.guest
PIN = pinned()
USERS = "[user 4001]\ntiers = read-only\n[user 4002]\ntiers = read-only\n"
LOOP = {
    "language": "shell",
    "code": f"echo; until ((SECONDS > {LONG})); do :; done",
    "stream": True,
}
MIB = 1 << 20


def start_with_share(start, mib, more="", **options):
    """A daemon whose runs share at least that much memory, and the exact number."""
    percent = -(-mib * 100 * MIB // (os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")))
    daemon = start(
        f"{USERS}[daemon]\nmemory_percent = {percent}\n[defaults]\nmax_memory = 1024G\n{more}",
        **options,
    )
    error = daemon.shell("", memory_mb=1 << 20).error
    return daemon, int(error.message.split("all runs is ")[1].split()[0])


def running_for(daemon, uid, age_ms):
    runs = daemon.ask(op="status").runs
    return [r for r in runs if (r["uid"], r["state"]) == (uid, "running") and r["age_ms"] > age_ms]


@guest
def test_one_busy_run_goes_on_each_core_and_another_caller_still_starts(start):
    daemon = start(USERS, wrapper=PIN)
    daemon.shell("")  # A run that waits for the disk would make room for another.
    with daemon.connect(uid=4001) as flood:
        for _ in range(5):
            flood.send(**LOOP)
        flood.read()
        wait_until(lambda: running_for(daemon, 4001, 500), "a while")

        assert daemon.shell("echo mine", uid=4002).stdout == "mine\n"
        status = daemon.ask(op="status")
        assert (status.running, status.queued) == (1, 4)


@guest
def test_runs_that_sleep_make_room_for_more(start):
    daemon = start(wrapper=PIN)
    daemon.shell("")
    with daemon.connect() as connection:
        runs = [Sleeper(daemon, connection=connection, memory_mb=16) for _ in range(12)]

        assert all(run.wait() for run in runs) and daemon.ask(op="status").running == 12


def test_sleepers_that_have_turned_out_hungry_are_not_all_let_in(start):
    daemon = start("[defaults]\ntimeout_stretch = 100\n", wrapper=PIN)
    daemon.python("import time\nwhile time.process_time() < 0.4: pass", timeout_ms=1000)
    with daemon.connect() as connection:
        for _ in range(8):
            Sleeper(daemon, connection=connection, memory_mb=16)
        wait_until(lambda: len(running_for(daemon, 0, 1000)) >= 3, "a while")

        assert daemon.ask(op="status").running == 3


def test_one_light_run_does_not_let_a_flood_in(start):
    daemon = start(wrapper=PIN)
    daemon.shell("")
    with daemon.connect() as connection:
        for _ in range(30):
            Sleeper(daemon, connection=connection, memory_mb=16)
        wait_until(lambda: running_for(daemon, 0, 300), "a while")
        ages = [run["age_ms"] for run in running_for(daemon, 0, 0)]

        # Six more may start whenever the earlier ones have lasted two seconds.
        assert len(ages) <= 6 * (1 + max(ages) // 2000)


@guest
def test_callers_weigh_the_same_however_many_runs_each_has(start):
    def weight(group):
        return int((group / ("cpu.shares" if host.HYBRID else "cpu.weight")).read_text())

    daemon, sleeps = start(USERS, wrapper=PIN), []
    with contextlib.ExitStack() as stack:
        for uid in (4001, 4001, 4002):
            name = f"before-the-loop-{daemon.process.pid}-{len(sleeps)}"
            code = f"(exec -a {name} sleep {LONG}); {LOOP['code']}"
            stack.enter_context(daemon.connect(uid=uid)).send(language="shell", code=code)
            sleeps += wait_until(lambda: host.named(name), "the run to start")
        first, second, other = (
            host.cgroups_of(pid)["cpu" if host.HYBRID else ""] for pid in sleeps
        )
        for pid in sleeps:
            host.kill(pid)

        wait_until(lambda: 2 * weight(first) == 2 * weight(second) == weight(other), "fair shares")


@guest
def test_the_cores_follow_a_cpu_quota(daemon):
    groups = host.cgroups_of(os.getpid() if host.HYBRID else daemon.ask(op="status").pid)
    parent = (groups["cpu"] if host.HYBRID else groups[""].parent) / f"one-{os.getpid()}"
    parent.mkdir()
    try:
        (parent / ("cpu.cfs_quota_us" if host.HYBRID else "cpu.max")).write_text("100000")
        enter = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', parent]
        said = subprocess.check_output([*enter, SNIPD, "--", SNIPCTL, "status", "--json"])
    finally:
        parent.rmdir()

    assert b'"slots":128,' in said.replace(b" ", b"")


def test_one_caller_cannot_take_the_last_of_the_memory(start):
    daemon, share = start_with_share(start, 256)
    with daemon.connect(uid=4001) as flood:
        runs = [Sleeper(daemon, connection=flood, memory_mb=share // 4) for _ in range(6)]
        runs[2].wait()

        assert daemon.shell("echo mine", uid=4002, memory_mb=share // 4).stdout == "mine\n"
        assert daemon.ask(op="status").queued == 3


def test_results_that_wait_for_a_reader_reserve_only_their_files(start):
    # A front's room grows with the cores. With one, it has none for the third result.
    daemon, share = start_with_share(start, 512, "[daemon]\nfront_memory = 64M\n", wrapper=PIN)
    fields = {"code": "head -c 20M /dev/zero >big; read -r", "fetch": ["big"], "stdin_open": True}
    with daemon.connect(uid=4001) as deaf:
        for n in range(3):
            deaf.send(id=n, language="shell", memory_mb=share // 4, **fields)
        wait_until(lambda: daemon.ask(op="status").running == 3, "all to start")
        deaf.send_raw(b"".join(b'{"op":"stdin","id":%d,"eof":true}\n' % n for n in range(3)))
        wait_until(lambda: daemon.ask(op="status").running == 0, "all to end")

        with Sleeper(daemon, memory_mb=16):
            assert daemon.shell("", uid=4002, memory_mb=share - 100).status == "ok"
        assert sum(record.uid == 4001 for record in daemon.audit()) < 3


@guest
def test_a_frozen_session_reserves_only_what_it_uses(start):
    daemon, share = start_with_share(start, 512)
    limit = share // 4
    for uid in (0, 4001, 4002):
        for name in "abc":
            assert daemon.shell("x=1", uid=uid, session=name, memory_mb=limit).status == "ok"

    with Sleeper(daemon, memory_mb=share // 2):
        assert daemon.shell("echo $x", uid=4001, session="a").stdout == "1\n"


@pytest.mark.parametrize("opened_empty", [0, 5], ids=["at once", "by growing"])
def test_one_caller_cannot_take_the_last_of_the_sessions_memory(start, opened_empty):
    daemon, share = start_with_share(start, 256, "max_sessions = 100\nsession_memory = 1024G\n")
    size = share // 8
    fill = f"head -c {size * 3 // 4}M /dev/zero >/tmp/kept"
    for n in range(opened_empty):
        assert daemon.shell("", uid=4001, session=f"s{n}", memory_mb=size).status == "ok"
    replies = [daemon.shell(fill, uid=4001, session=f"s{n}", memory_mb=size) for n in range(6)]

    assert replies[1].status == "ok" and replies[-1].error.code == "busy"
    assert daemon.shell("", uid=4002, session="mine", memory_mb=size).status == "ok"


def tree_of(pid):
    """The memory cgroup that holds all of a daemon's, and the names of its limit and its usage."""
    group = host.cgroups_of(pid)["memory" if host.HYBRID else ""].parent
    names = ("limit_in_bytes", "usage_in_bytes") if host.HYBRID else ("max", "current")
    return group, *(group / f"memory.{name}" for name in names)


@guest
def test_everything_that_callers_cause_is_under_one_cap(start):
    daemon, share = start_with_share(start, 256, "[user root]\ntiers += network\n")
    daemon.python("")
    host.parked(daemon)
    with Sleeper(daemon, tier="network", files={"sent": encode(bytes(20 * MIB))}) as run:
        tree, limit, usage = tree_of(run.pid)
        helpers = [
            pid
            for program in ("snipd-front", "snipd-init", "snipd-proxy", "template")
            for pid in host.children(daemon.process.pid, program)
        ]

        assert len(helpers) > 4 and {tree_of(pid)[0] for pid in helpers} == {tree}
        assert int(limit.read_text()) == pytest.approx(
            (share + max(share / 6, 256)) * MIB, rel=0.01
        )
        assert 20 * MIB < int(usage.read_text()) <= int(limit.read_text())


@guest
@pytest.mark.parametrize("session", [{}, {"session": "s"}], ids=["run", "session"])
def test_sent_files_count_towards_their_runs_memory(start, session):
    daemon = start()
    fields = {"memory_mb": 40, "files": {"sent": encode(bytes(24 * MIB))}, **session}
    fill = "head -c 24M /dev/zero >/tmp/more"

    assert daemon.shell("", **fields).memory_peak_bytes > 24 * MIB
    assert daemon.shell(fill, memory_mb=40).status == "ok"
    assert daemon.shell(fill, **({"session": "s"} if session else fields)).status == "memory_limit"


def test_a_file_that_a_session_is_sent_again_counts_once(start):
    daemon = start()
    fields = {"session": "s", "memory_mb": 40, "files": {"sent": encode(bytes(16 * MIB))}}

    assert [daemon.shell("", **fields).status for _ in range(4)] == ["ok"] * 4


@guest
def test_when_an_ancestor_runs_out_of_memory_no_run_is_told_that_it_did(start):
    daemon = start("[defaults]\npool = 0\n")
    with Sleeper(daemon) as bystander:
        _, limit, usage = tree_of(bystander.pid)
        limit.write_text(str(int(usage.read_text()) + 48 * MIB))
        killed = daemon.shell("x=$(head -c 100M /dev/zero | tr '\\0' x); echo ${#x}")

        assert (killed.status, killed.exit_code, killed.fault) == ("error", 125, "overload")
        assert "machine ran out of memory" in killed.message and "denials" not in killed
        assert bystander.cancel().status == "cancelled"
