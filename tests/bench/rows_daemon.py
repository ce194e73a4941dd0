"""The CPU that the daemon's long-lived processes take for a run, and so how far it can scale."""

import collections
import contextlib
import functools
import os
import resource
from pathlib import Path

import host
import measure
from report import figures, target
from rows_scale import POLICY
from rows_speed import LANGUAGES

CROWD = 2000
# A run among a crowd may cost this many times as much as one alone.
MOST_GROWTH = 1.5


def cpu_ms(thread):
    return int((host.read(thread / "schedstat") or "0").split()[0]) / 1e6


def helpers(monitor):
    """Its children. Inits and runners may be among them, but do not last."""
    children = host.read(f"/proc/{monitor}/task/{monitor}/children").split()
    return [Path("/proc", pid) for pid in children]


def machine_ms():
    user, nice, system, _, _, irq, softirq = map(int, host.read("/proc/stat").split()[1:8])
    return (user + nice + system + irq + softirq) * 1000 / os.sysconf("SC_CLK_TCK")


def clocks(monitor):
    threads = Path(f"/proc/{monitor}/task").iterdir()
    return {
        "machine": machine_ms(),
        "monitor": sum(map(cpu_ms, threads)),
        "its event loop": cpu_ms(Path(f"/proc/{monitor}")),
        **{helper: cpu_ms(helper) for helper in helpers(monitor)},
    }


def per_run(name, options):
    with measure.private_daemon() as daemon, daemon.connect() as connection:
        way = measure.Sandboxed(LANGUAGES[name], connection)
        way.finish_times(options.duration / 10)
        measure.settle(connection)
        before = clocks(daemon.process.pid)
        runs = len(way.finish_times(options.duration))
        measure.settle(connection)
        after = clocks(daemon.process.pid)
        used = collections.Counter()
        for part in filter(after.__contains__, before):
            label = part if isinstance(part, str) else host.read(part / "comm").strip()
            used[label] += (after[part] - before[part]) / runs
    yield figures("CPU for one run under unbroken load, in ms", {"Snippet": name, **used})
    # Each of these is one thread, so it can use one core.
    whole, _ = used.pop("machine"), used.pop("monitor")
    cores = {part: whole / ms for part, ms in used.items() if ms * 1000 > whole}
    yield figures("Cores that each can feed", {"Snippet": name, **cores})


def idle_connections(daemon, stack):
    for _ in range(CROWD):
        assert stack.enter_context(daemon.connect()).ask(op="session_list").sessions == []


def queued_runs(daemon, stack):
    """Calls that wait for a busy session, which the runs that are measured must pass."""
    link = stack.enter_context(daemon.connect())
    for _ in range(1 + CROWD):
        link.send(language="shell", session="busy", code="sleep 60", timeout_ms=60000)
    assert len(link.ask(op="status").runs) == 1 + CROWD


def cost_among(gather, samples):
    with measure.private_daemon(POLICY) as daemon, contextlib.ExitStack() as stack:
        way = measure.Sandboxed(LANGUAGES["lua"], stack.enter_context(daemon.connect()))
        way.run()
        (front,) = host.children(daemon.process.pid, "snipd-front")
        parts = {"Monitor": Path(f"/proc/{daemon.process.pid}"), "Front": Path(f"/proc/{front}")}
        gather(daemon, stack)
        way.run()
        before = {name: cpu_ms(part) for name, part in parts.items()}
        for _ in range(samples):
            way.run()
        return {name: (cpu_ms(part) - before[name]) / samples for name, part in parts.items()}


def crowds(options):
    title = "CPU for one Lua run among a crowd, in ms"
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    alone = cost_among(lambda *_: None, options.samples)
    yield figures(title, {"Among": "nothing", **alone})
    for gather in (idle_connections, queued_runs):
        name = f"{CROWD} {gather.__name__.replace('_', ' ')}"
        cost = cost_among(gather, options.samples)
        yield figures(title, {"Among": name, **cost})
        growth = max(cost[part] / alone[part] for part in cost)
        yield target(f"monitor or front: CPU among {name} / alone", growth, MOST_GROWTH)


ROWS = {
    **{f"monitor/{name}": functools.partial(per_run, name) for name in ("python", "lua")},
    "monitor/crowds": crowds,
}
