"""Sends a private daemon a long mix of runs, and checks that it ends as it began."""

import argparse
import asyncio
import collections
import contextlib
import json
import os
import random
import sys
import tempfile
import time

import census
import mix
from caller import Anomaly, Caller, Tally
from harness import Daemon

CONNECTIONS = 256
RUNS_PER_RELOAD = 500
LEAST_SPEED_RATIO = 0.9
MOST_ANOMALIES = 20


class World:
    """One spell of load."""

    def __init__(self, daemon, tally, workspace, seed):
        self.daemon, self.tally, self.workspace = daemon, tally, workspace
        self.random = random.Random(seed)
        self.rounds = collections.defaultdict(list)
        self.anomalies = []
        self.over = False

    async def reach(self, answered):
        while self.tally.answered.total() < answered and not self.over:
            await asyncio.sleep(0.02)

    async def let_others_run(self):
        await self.reach(self.tally.answered.total() + 2 * CONNECTIONS)

    def next_action(self, uid):
        if not (actions := self.rounds[uid]):
            actions += [act for count, act in mix.MIX if mix.suits(act, uid) for _ in range(count)]
            self.random.shuffle(actions)
        return actions.pop()

    def note(self, anomaly):
        print(f"ANOMALY: {anomaly}", flush=True)
        self.anomalies.append(anomaly)
        self.over |= len(self.anomalies) >= MOST_ANOMALIES

    async def keep_busy(self, caller):
        """A caller that meets an anomaly stops there."""
        try:
            while not self.over:
                await self.next_action(caller.uid)(caller, self)
            await caller.leave()
        except (Anomaly, OSError) as anomaly:
            self.note(f"uid {caller.uid}: {anomaly}")
            caller.link.close()

    async def keep_reloading(self):
        while not self.over:
            await self.reach(self.tally.answered.total() + RUNS_PER_RELOAD)
            policy = f"{mix.POLICY}[defaults]\npool = {self.random.randint(2, 6)}\n"
            # Not in the thread, which would lose root whenever a caller connects.
            self.daemon.begin_reload(policy)
            await asyncio.to_thread(self.daemon.wait_ready)

    async def load(self, runs, on_tenth):
        """Calls `on_tenth` at the start, and as each tenth of the runs has been answered."""
        callers = []
        for uid in mix.UIDS:
            for _ in range(CONNECTIONS // len(mix.UIDS)):
                callers.append(Caller(self.daemon.socket, uid, self.tally))
            # The daemon must have seen root's connections before this process changes its ids.
            await callers[-1].ask(op="info")
        async with asyncio.TaskGroup() as tasks:
            for work in (*map(self.keep_busy, callers), self.keep_reloading()):
                tasks.create_task(work)
            # Neither the first tenth nor the last has the queue filling or emptying in it.
            await self.let_others_run()
            start = self.tally.answered.total()
            for tenth in range(11):
                await self.reach(start + runs * tenth // 10)
                on_tenth()
            self.over = True


class Speed:
    def __init__(self, tally, monitor_cpu_ms):
        self.read = lambda: (tally.answered.total(), time.monotonic(), monitor_cpu_ms())
        self.last = None
        self.rates = []

    def note_tenth(self):
        now = self.read()
        if self.last:
            runs, seconds, cpu_ms = (new - old for new, old in zip(now, self.last))
            self.rates.append(runs / seconds)
            print(
                f"tenth {len(self.rates):2}: {self.rates[-1]:4.0f} runs a second, "
                f"{cpu_ms / max(runs, 1):.2f} ms of the monitor's CPU each",
                flush=True,
            )
        self.last = now


def check_records(daemon, tally):
    """Yields anomalies. A request has one record, which agrees with its reply; or, if its caller
    vanished, perhaps none. Each compilation and case has its own. The log has only reloads, and
    warnings about the soak's own policy."""
    unrecorded, counts = dict(tally.outcomes), collections.Counter()
    with daemon.audit_file.open() as records:
        for record in map(json.loads, records):
            if record["status"] == "internal":
                yield f"an internal error was recorded: {record}"
            if "code_sha256" not in record:
                continue
            if record["code_sha256"] in tally.most_records:
                counts[record["code_sha256"]] += 1
                continue
            heard = unrecorded.pop(record["code_sha256"], "no request, or a record before")
            if heard not in (None, record["status"]):
                yield f"{record} does not match: {heard}"
    for digest, most in tally.most_records.items():
        if not (least := tally.least_records[digest]) <= counts[digest] <= most:
            yield f"the code {digest} has {counts[digest]} records, and not {least} to {most}"
    if missing := sum(status is not None for status in unrecorded.values()):
        yield f"{missing} replies have no record"
    for line in set(daemon.log().splitlines()) - {"snipd: policy reloaded"}:
        if not (line.startswith(f"snipd: {daemon.policy_dir}/") and ": warning: " in line):
            yield f"the daemon said: {line}"


def show(title, before, after):
    print(f"\n{title:32} {'before':>9} {'after':>9}")
    for name in before:
        print(f"{name:32} {before[name]:9} {after[name]:9}")


def soak(daemon, witness, workspace, options):
    """Returns the anomalies."""
    tally, counter = Tally(), census.Census(daemon, witness)
    speed = Speed(tally, counter.monitor_cpu_ms)
    before, machine = counter.take(), census.of_the_machine()
    anomalies = []

    async def spell(runs, on_tenth):
        world = World(daemon, tally, workspace, options.seed + runs)
        await world.load(runs, on_tenth)
        anomalies.extend(world.anomalies)
        daemon.reload(mix.POLICY)  # which empties the pools

    async def both_spells():
        # Memory is compared with what it was after a first, short load; all else with the start.
        await spell(0, lambda: None)
        warm = counter.await_return({k: v for k, v in before.items() if census.MEMORY not in k})
        before.update({name: value for name, value in warm.items() if census.MEMORY in name})
        await spell(options.runs, speed.note_tenth)

    asyncio.run(both_spells())
    after = counter.await_return(before)
    show("The daemon", before, after)
    show("The whole machine, not judged", machine, census.of_the_machine())
    ratio = speed.rates[-1] / (speed.rates[0] or 1)
    print(
        f"\n{tally.answered.total()} replies: {dict(tally.answered.most_common())}\n"
        f"{tally.sent - tally.answered.total()} requests abandoned, "
        f"{witness.ask(op='status').reloads} reloads, "
        f"{time.process_time():.0f} s of the driver's CPU\n"
        f"speed of the last tenth / the first: {ratio:.2f}"
    )
    anomalies += [f"{name}: not back where it began" for name in census.excess(before, after)]
    anomalies += check_records(daemon, tally)
    if ratio < LEAST_SPEED_RATIO and not options.short:
        anomalies.append(f"the last tenth ran at less than {LEAST_SPEED_RATIO} of the first")
    return anomalies


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="fewer runs; speed is not judged")
    parser.add_argument("--runs", type=int, help="100000, or 4000 with --short")
    parser.add_argument("--seed", type=int, default=1, help="for the order of the mix")
    options = parser.parse_args()
    if options.runs is None:
        options.runs = 4000 if options.short else 100_000
    if options.runs < 100:
        parser.error("--runs must be at least 100")
    if os.geteuid() != 0:
        parser.error("run this with sudo: it starts a daemon of its own")
    return options


def main():
    options = parse_options()
    with contextlib.ExitStack() as stack:
        folder = tempfile.TemporaryDirectory(prefix="snipd-soak-", dir="/var/tmp")
        workspace = stack.enter_context(folder)
        daemon = Daemon(mix.POLICY, wrapper=census.WITHOUT_MALLOC_CACHE)
        stack.callback(daemon.stop)
        witnesses = [stack.enter_context(daemon.connect(uid=uid)) for uid in mix.UIDS]
        for witness in witnesses:
            witness.ask(op="info")
        anomalies = soak(daemon, witnesses[0], workspace, options)
        for anomaly in anomalies[: 2 * MOST_ANOMALIES]:
            print(f"FAILED: {anomaly}")
    return 1 if anomalies else 0


if __name__ == "__main__":
    sys.exit(main())
