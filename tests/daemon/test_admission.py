"""Slots, the queue, quotas and fairness."""

import contextlib
import os

import pytest
from harness import wait_until
from host import Sleeper

USERS = "[user 4001]\ntiers = read-only\n[user 4002]\ntiers = read-only\n"


def slots(count, more=""):
    per_cpu = max(count * 1000 // len(os.sched_getaffinity(0)), 1) / 1000
    return f"{USERS}[daemon]\nslots_per_cpu = {per_cpu}\n{more}"


def wait_for_queue(daemon, running, queued):
    def reached():
        status = daemon.ask(op="status")
        return (status.running, status.queued) == (running, queued)

    wait_until(reached, f"{running} running and {queued} queued")


def admitted(daemon):
    return sorted(run["uid"] for run in daemon.ask(op="status").runs if run["state"] != "queued")


def start_small(start):
    """A daemon whose runs share 128 MiB or so, and that number."""
    percent = -(-128 * 100 * 2**20 // (os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")))
    daemon = start(slots(4, f"memory_percent = {percent}\n[defaults]\nmax_memory = 1024G"))
    error = daemon.shell("", memory_mb=1 << 20).error
    return daemon, int(error.message.split("all runs is ")[1].split()[0])


def test_slots_and_queue_are_sized_from_the_cores(daemon):
    status = daemon.ask(op="status")

    assert status.slots == min(128 * len(os.sched_getaffinity(0)), 2048)
    assert status.queue_limit == 128 * 4 * len(os.sched_getaffinity(0))


def test_past_the_queue_a_caller_is_busy_and_others_still_get_a_place(start):
    daemon = start(slots(1, "queue_per_slot = 4"))
    with Sleeper(daemon) as first, daemon.connect(uid=4001) as other:
        for n in range(3):
            first.connection.send(id=n, language="shell", code="")
        refused = first.connection.read()
        other.send(language="shell", code="echo mine")
        wait_for_queue(daemon, 1, 3)

        assert (refused.id, refused.error.code) == (2, "busy")
        assert first.connection.ask(op="cancel", id=1).status == "cancelled"
        assert first.cancel().status == "cancelled"
        assert other.read().stdout == "mine\n" and first.connection.read().status == "ok"


def test_a_flood_leaves_the_last_slot_to_another_caller(start):
    daemon = start(slots(3))
    with daemon.connect(uid=4001) as flood:
        runs = [Sleeper(daemon, connection=flood) for _ in range(20)]
        wait_for_queue(daemon, 2, 18)

        assert daemon.shell("echo mine", uid=4002).stdout == "mine\n"
        assert runs[0].wait() and runs[1].wait()


@pytest.mark.parametrize("count", [1, 3])
def test_a_flood_over_many_connections_gives_way_at_the_first_free_slot(start, count):
    daemon = start(slots(count + 1))
    with contextlib.ExitStack() as stack:
        flood = [stack.enter_context(Sleeper(daemon, uid=4001)) for _ in range(count)]
        stack.enter_context(Sleeper(daemon))
        for _ in range(10):
            stack.enter_context(Sleeper(daemon, uid=4001).connection)
        wait_for_queue(daemon, count + 1, 10)
        other = Sleeper(daemon, uid=4002)
        wait_for_queue(daemon, count + 1, 11)
        flood[0].cancel()

        with other:
            assert admitted(daemon) == [0] + [4001] * (count - 1) + [4002]


def test_two_floods_take_turns(start):
    daemon = start(slots(1))
    with Sleeper(daemon) as first, daemon.connect(uid=4001) as a, daemon.connect(uid=4002) as b:
        for n, connection in enumerate([a] * 5 + [b] * 5):
            connection.send(language="shell", code="date +%s%N")
            wait_for_queue(daemon, 1, n + 1)
        first.cancel()
        starts = [int(connection.read().stdout) for connection in [a, b] * 5]

    assert starts == sorted(starts)


def test_a_flood_that_fills_the_memory_gives_way_too(start):
    daemon, share = start_small(start)
    with daemon.connect(uid=4001) as flood:
        runs = [Sleeper(daemon, connection=flood, memory_mb=share // 3) for _ in range(6)]
        wait_for_queue(daemon, 2, 4)
        other = Sleeper(daemon, uid=4002, memory_mb=share // 2)
        wait_for_queue(daemon, 2, 5)
        runs[0].wait().cancel()

        with other:
            assert admitted(daemon) == [4001, 4002]


def test_small_runs_do_not_starve_a_large_one(start):
    daemon, share = start_small(start)
    with Sleeper(daemon, uid=4001, memory_mb=share // 4) as first:
        large = Sleeper(daemon, uid=4002, memory_mb=share)
        wait_for_queue(daemon, 1, 1)
        Sleeper(daemon, connection=first.connection, memory_mb=share // 4)
        wait_for_queue(daemon, 1, 2)
        first.cancel()

        with large:
            assert admitted(daemon) == [4002]


def test_calls_that_wait_for_their_session_take_no_slots(start):
    daemon = start(slots(2))
    with Sleeper(daemon, uid=4001, session="s") as first:
        for _ in range(5):
            first.connection.send(language="shell", code="", session="s")
        wait_for_queue(daemon, 1, 5)

        assert daemon.shell("", uid=4002).status == "ok"


def test_calls_that_were_passed_keep_their_order_when_one_is_cancelled(start):
    daemon = start()
    with Sleeper(daemon, session="s") as first:
        link = first.connection
        for n in range(3):
            link.send(id=n, language="shell", code="", session="s")
        assert link.ask(id="past", language="shell", code="").id == "past"
        assert link.ask(op="cancel", id=2).status == "cancelled"
        link.send(id=3, language="shell", code="", session="s")
        assert link.ask(id="past", language="shell", code="").id == "past"
        link.send(op="cancel", id=first.name)

        assert [link.read().id for _ in range(4)] == [first.name, 0, 1, 3]


def test_time_in_the_queue_is_not_charged(start):
    daemon = start(slots(1))
    with Sleeper(daemon) as first, daemon.connect() as second:
        second.send(language="shell", code="", timeout_ms=1000)
        wait_until(
            lambda: any(
                run["state"] == "queued" and run["age_ms"] > 1100
                for run in daemon.ask(op="status").runs
            ),
            "a long wait",
        )
        first.cancel()
        result = second.read()

    assert result.status == "ok" and result.queue_ms > 1100


@pytest.mark.parametrize("quota", ["run_quota = 2", "memory_quota = 1200M"])
def test_a_quota_queues_its_own_callers_runs_only(start, quota):
    daemon = start(f"{slots(4)}[group 4001]\n{quota}")
    with daemon.connect(uid=4001) as connection:
        runs = [Sleeper(daemon, connection=connection) for _ in range(3)]
        wait_for_queue(daemon, 2, 1)
        assert daemon.shell("", uid=4002).status == "ok"
        runs[0].wait().cancel()
        assert runs[2].wait().cancel().status == "cancelled"


def test_memory_above_the_quota_is_refused_and_the_default_gives_way(start):
    daemon = start(f"{USERS}[user 4001]\nmemory_quota = 100M")

    assert "your quota is 100 MiB" in daemon.shell("", uid=4001, memory_mb=101).error.message
    assert daemon.shell("echo $SNIP_MEMORY_MB", uid=4001).stdout == "100\n"


def test_runs_together_stay_within_the_machines_share_of_memory(start):
    daemon, share = start_small(start)
    with Sleeper(daemon, memory_mb=share // 2 + 1) as first:
        second = Sleeper(daemon, uid=4001, memory_mb=share // 2 + 1)
        wait_for_queue(daemon, 1, 1)
        first.cancel()
        with second:
            assert second.cancel().status == "cancelled"


def test_connections_and_callers_are_capped(start):
    daemon = start(f"{USERS}[daemon]\nmax_connections = 2\nmax_callers = 2")
    with contextlib.ExitStack() as stack:
        for uid in (0, 0, 4001):
            assert stack.enter_context(daemon.connect(uid=uid)).ask(op="info").protocol == 1

        assert "too many connections" in daemon.ask(op="info").error.message
        assert "too many users" in daemon.ask(op="info", uid=4002).error.message
    wait_until(lambda: "error" not in daemon.ask(op="info", uid=4002), "an idle front to make way")


def test_a_front_past_its_budget_answers_busy_and_goes_on(start):
    daemon = start(slots(1, "front_memory = 128M"))
    with Sleeper(daemon) as first:
        for n in range(12):
            first.connection.send(id=n, language="shell", code="wc -c", stdin="x" * (5 << 20))
        first.connection.send(op="cancel", id=first.name)
        replies = [first.connection.read() for _ in range(13)]

    outcomes = {reply.error.code if "error" in reply else reply.stdout for reply in replies}
    assert outcomes == {"busy", f"{5 << 20}\n", ""}
    assert {reply.id for reply in replies} == {*range(12), first.name}
