"""Whether load changes a verdict, and whether one caller's load holds up another."""

import collections
import contextlib
import functools
import itertools
import json
import os
import random
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import measure
from report import figures, target

LIMIT_MS = 300
PROGRAM = """
import time
time.sleep({asleep})
end = time.process_time() + {busy}
while time.process_time() < end:
    sum(range(1000))
print(42)
"""
# The shares of a run's time that it spends asleep, and then busy.
MANNERS = {"busy": (0, 1), "sleeping": (1, 0), "sleeping, then busy": (0.5, 0.5)}
# What a run needs as a multiple of its limit, the status that it must get, and how common it is.
NEEDS = [(2 / 3, "ok", 9), (2, "timeout", 1)]
# Each setting's share of the runs, by the number in flight. It is used with and without host load.
SHARES = {1: 0.03, 8: 0.235, 256: 0.235}
# Should the benchmark be killed, its busy loops end by themselves.
BUSY_LOOP = "import signal\nsignal.alarm(600)\nwhile True: pass"

SLEEPERS = 64
FLOOD_IN_FLIGHT = 256
FLOODS = {
    "busy": {"language": "python", "code": "while True: pass"},
    "sleeping": {"language": "shell", "code": "sleep 30", "timeout_ms": 60000},
    "tiny": {"language": "python", "code": "print(42)"},
}
SECOND_UID = 5000

Kind = collections.namedtuple("Kind", "name code status")


def kinds():
    """Each as often as it is sent."""
    for (need, status, weight), (manner, shares) in itertools.product(NEEDS, MANNERS.items()):
        asleep, busy = (share * need * LIMIT_MS / 1000 for share in shares)
        code = PROGRAM.format(asleep=asleep, busy=busy)
        yield from [Kind(f"{manner}, {need * LIMIT_MS:.0f} ms", code, status)] * weight


def verdict(reply):
    if "error" in reply:
        return f"refused as {reply.error.code}", ""
    fault = f" ({reply.fault})" if "fault" in reply else ""
    return reply.status + fault, reply.stdout


def judge(link, runs, in_flight):
    """Yields each run's kind and its reply, as they end."""
    unsent = enumerate(runs)

    def send(count):
        for id, kind in itertools.islice(unsent, count):
            link.send(id=id, language="python", code=kind.code, timeout_ms=LIMIT_MS, memory_mb=64)

    send(in_flight)
    for _ in runs:
        reply = link.read()
        send(1)
        yield runs[reply.id], reply


@contextlib.contextmanager
def busy_loops(count):
    with contextlib.ExitStack() as stack:
        loops = []
        for _ in range(count):
            loops.append(stack.enter_context(subprocess.Popen([sys.executable, "-c", BUSY_LOOP])))
            stack.callback(loops[-1].kill)
        yield
        assert all(loop.poll() is None for loop in loops), "a busy loop ended early"


def verdicts_alone(link):
    alone = {}
    for kind, reply in judge(link, list(dict.fromkeys(kinds())), 1):
        assert reply.get("status") == kind.status, f"is the machine idle? {kind.name}: {reply}"
        alone[kind] = verdict(reply)
    return alone


def verdicts(options):
    shuffler, sent, wrong = random.Random(1), 0, 0
    with measure.private_daemon() as daemon, daemon.connect() as link:
        link.ask(language="python", code="")
        alone = verdicts_alone(link)
        for loops, in_flight in itertools.product((0, len(os.sched_getaffinity(0))), SHARES):
            count = max(round(options.runs * SHARES[in_flight]), 1)
            deck = shuffler.sample(list(kinds()), len(list(kinds())))
            runs = list(itertools.islice(itertools.cycle(deck), count))
            measure.settle(link)
            with busy_loops(loops):
                start = time.perf_counter()
                judged = list(judge(link, runs, in_flight))
                seconds = time.perf_counter() - start
            differing = collections.Counter(
                (kind.name, verdict(reply)[0])
                for kind, reply in judged
                if verdict(reply) != alone[kind]
            )
            setting = {"In flight": in_flight, "Busy loops": loops}
            cells = {"Runs": count, "Differ": differing.total(), "Seconds": seconds}
            yield figures("Verdicts that differ from the run's alone", {**setting, **cells})
            for (name, got), times in differing.items():
                cells = {"Run": name, "Got": got, "Times": times}
                yield figures("The verdicts that differed", {**setting, **cells})
            sent, wrong = sent + count, wrong + differing.total()
    yield target(f"Verdicts that differ, of {sent}", wrong, at_most=0)


def sleepers(options):
    def run_all():
        for id in range(SLEEPERS):
            link.send(id=id, language="shell", code="sleep 2", memory_mb=64)
        for _ in range(SLEEPERS):
            reply = link.read()
            assert reply.get("status") == "ok", reply

    with measure.private_daemon() as daemon, daemon.connect() as link:
        link.ask(language="shell", code="")
        measure.settle(link)
        yield target(f"{SLEEPERS} runs of sleep 2: seconds", measure.elapsed_ms(run_all) / 1000, 5)


@contextlib.contextmanager
def flooding(daemon, request):
    line = json.dumps(request).encode() + b"\n"

    def refill():
        with contextlib.suppress(ConnectionResetError):
            for reply in link.lines:
                assert not reply.endswith(b"\n") or "error" not in json.loads(reply), reply
                link.send_raw(line)

    with daemon.connect() as link, ThreadPoolExecutor() as threads:
        link.socket.settimeout(None)
        link.send_raw(line * FLOOD_IN_FLIGHT)
        refilling = threads.submit(refill)
        try:
            yield
            assert not refilling.done(), f"the flood ended early: {refilling.exception()}"
        finally:
            link.socket.shutdown(socket.SHUT_RDWR)


def flood(name, options):
    policy = f"[user {SECOND_UID}]\nlanguages = *\ntiers = read-only\n"
    with measure.private_daemon(policy) as daemon:
        daemon.python("")
        with flooding(daemon, FLOODS[name]), daemon.connect(uid=SECOND_UID) as link:
            one_liner = measure.Sandboxed(measure.Snippet("python", "print(42)"), link)
            end, times = time.perf_counter() + options.duration, []
            while not times or time.perf_counter() < end:
                time.sleep(0.1)
                times.append(measure.elapsed_ms(one_liner.run))
    cells = {"Runs": len(times), "p50": measure.percentile(times, 50), "Worst": max(times)}
    yield figures("A second caller's one-liner during a flood, in ms", {"Flood": name, **cells})
    yield target(f"A second caller beside {name} runs: worst ms", max(times), 1000)


ROWS = {
    "verdicts": verdicts,
    "verdicts/sleepers": sleepers,
    **{f"verdicts/flood-{name}": functools.partial(flood, name) for name in FLOODS},
}
