"""Every system call that builds a run fails in turn, and every process dies at every stage."""

import contextlib
import os
import re
import subprocess
from collections import Counter
from itertools import takewhile

import host
import pytest
from commands import call
from harness import BUILD, ROOT, SLOW, wait_until
from sabotage import attempt, is_isolated, sabotage

assert is_isolated(), "these run only in namespaces of their own: make test-faults"

SAMPLE = 40
MONITOR = "0"
# The monitor's children that outlive a run.
RESIDENTS = ("snipd-front", "template", "snipd-builder")

# With nothing parked, a request shows the whole life of its sandbox.
POLICY = f"""
[defaults]
pool = 0
start_timeout = {5 * SLOW}s
[tier network]
workspace = rw
[user root]
tiers += network
[database notes]
engine = sqlite
path = DIR/db/notes.db
users = root
"""
# It leaves a mark, has the proxy refuse it a host, and shows what only the inside can see.
SCRIPT = """
echo >> marks
if [ "$http_proxy" ]; then
    exec 9<>/dev/tcp/127.0.0.1/3128 && echo -e 'CONNECT a.invalid:1 HTTP/1.1\\r\\n\\r' >&9
    read -r <&9 || exit; exec 9>&-
fi
echo $HOSTNAME $(</proc/sys/user/max_user_namespaces) $(</proc/sys/user/max_inotify_watches)
exec -a PROCESS /bin/bash -c 'echo waiting; read -r; exit 0'
"""
SHELL = {"language": "shell", "code": SCRIPT, "tier": "network", "database": "notes"}
PYTHON = {
    "language": "python",
    "code": f"import os; os.execv('/bin/bash', ['bash', '-c', {SCRIPT!r}])",
    "tier": "workspace-write",
}


class Bench:
    """A daemon, a request, and how that request goes when nothing is wrong."""

    def __init__(self, daemon, folder, request, workspace):
        self.daemon, self.marks = daemon, folder / "work/marks"
        self.request = {**request, "memory_mb": 100}
        if workspace:
            self.request["workspace"] = str(folder / "work")
        self.clean = attempt(daemon, self.request)
        assert self.clean.reply.status == "ok" and self.clean.walls, self.clean
        self.settle()
        self.leased = daemon.ask(op="status").leased_ids

    def children(self, program):
        return host.children(self.daemon.process.pid, program)

    def residents(self):
        return [pid for program in RESIDENTS for pid in self.children(program)]

    def settle(self):
        monitor = self.daemon.process.pid

        def only_helpers():
            children = host.read(f"/proc/{monitor}/task/{monitor}/children").split()
            return len(children) == len(self.residents())

        wait_until(only_helpers, "the run's processes to end")

    def try_(self, point="", victim="", cold=""):
        """`cold` must start afresh, as the builder then does. Otherwise all are traced as is."""
        for pid in {*self.children(cold), *self.children("snipd-builder")} if cold else ():
            # After a reload they are ending by themselves.
            with contextlib.suppress(ProcessLookupError):
                host.kill(pid)
        self.settle()
        self.marks.write_text("")
        self.traced = self.residents()
        trial = sabotage(self.daemon, self.request, point, victim, () if cold else self.traced)
        self.judge(trial, f"{point} {victim}")
        return trial

    def judge(self, trial, where):
        marks = len(self.marks.read_text())
        assert marks <= 1, where
        for role, walls in trial.walls.items():
            assert walls == self.clean.walls[role], f"{where}: {role}"
        if "waiting" in trial.printed:
            assert trial.printed == self.clean.printed, where
        if trial.reply and trial.reply.get("status") == "ok":
            writes = "workspace" in self.request and self.request.get("tier") != "draft"
            assert marks == writes, where
            assert trial.printed == self.clean.printed, where

    def assert_recovered(self, where):
        after = attempt(self.daemon, self.request)
        assert after.reply and after.reply.get("status") == "ok", f"{where}: {after.reply}"
        self.settle()
        wait_until(
            lambda: self.daemon.ask(op="status").leased_ids <= self.leased, f"leases, at {where}"
        )


@pytest.fixture
def bench(start, folder):
    for name in ("db", "work/.git"):
        (folder / name).mkdir(parents=True)
    (folder / "db/notes.db").touch()
    parent = os.environ.get("SNIP_TEST_CGROUP_PARENT")
    daemon = start(
        POLICY.replace("DIR", str(folder)), args=["--cgroup-parent", parent] if parent else []
    )
    return lambda request, workspace=True: Bench(daemon, folder, request, workspace)


def steps_in(name):
    (source,) = ROOT.glob(f"daemon/*/{name}")
    return set(re.findall(r'^\t\{ "([a-z -]+)", [a-z_]+ \}', source.read_text(), re.M))


def process(point):
    return point.split()[0]


@pytest.fixture
def choose(sample):
    """Yields a sample of the points, and then others for as long as anything is `missing`."""

    def chosen(points, count, missing=lambda: False):
        first = sample(points, count)
        yield from first
        # A call that a process makes only once is likeliest to be the whole of a step.
        kinds = Counter(point.rsplit(" ", 1)[0] for point in points)
        for point in sorted(points, key=lambda point: kinds[point.rsplit(" ", 1)[0]]):
            if point not in first and missing():
                yield point

    return chosen


@pytest.fixture
def fail_each(choose):
    """Between them, the callers and the log must be told every one of the `words`."""

    def fail(bench, points, words, **options):
        unheard, struck = set(words), []

        def mostly_struck():
            """How often a descriptor is written to depends a little on timing."""
            return sum(struck) > 0.9 * len(struck) > 0

        for point in choose(points, SAMPLE, lambda: unheard or not mostly_struck()):
            trial = bench.try_(point, **options)
            struck.append(trial.struck)
            bench.assert_recovered(point)
            told = f"{trial.reply}\n{bench.daemon.log()}"
            unheard -= {word for word in unheard if word in told}
        assert mostly_struck() and unheard == set()

    return fail


def test_each_call_of_a_fresh_run_fails_in_turn(bench, fail_each):
    bench = bench(SHELL)
    steps = steps_in("build.c") | steps_in("inside.c") | steps_in("confine.c")
    assert len(steps) > 20
    points = [point for point, _ in bench.try_().points]
    fail_each(bench, points, [f"sandbox: {step}" for step in steps - {"start clerk"}])


def test_each_call_of_a_draft_fails_in_turn(bench, fail_each):
    bench = bench({**SHELL, "tier": "draft"})
    points = [point for point, _ in bench.try_().points]
    fail_each(bench, points, ["sandbox: start clerk"])


def test_each_call_of_a_forked_run_fails_in_turn(bench, fail_each):
    bench = bench(PYTHON)
    forks = [point for point, program in bench.try_().points if "python" in program]
    steps = steps_in("confine.c") | {"enter namespaces", "fork from template"}
    fail_each(bench, forks, [f"sandbox: {step}" for step in steps])


@pytest.mark.parametrize("cold", ["", "snipd-builder"], ids=["copied", "built"])
def test_each_call_of_a_run_with_a_shared_root_fails_in_turn(bench, fail_each, cold):
    bench = bench({**SHELL, "tier": "read-only"}, workspace=False)
    points = [point for point, program in bench.try_(cold=cold).points if "builder" in program]
    assert any(" pivot_root " in point for point in points) == bool(cold)
    fail_each(bench, points, ["sandbox: make namespaces", "sandbox: mount /proc"], cold=cold)


def test_each_call_that_starts_a_front_fails_in_turn(bench, fail_each):
    bench = bench(SHELL)
    clean = bench.try_(cold="snipd-front")
    starters = {MONITOR, clean.process_of("snipd-front")}
    points = (point for point, _ in clean.points)
    starting = list(takewhile(lambda point: process(point) in starters, points))
    fail_each(bench, starting, ["start a front"], cold="snipd-front")


def test_each_call_that_starts_a_template_fails_in_turn(bench, choose):
    bench = bench(PYTHON)
    clean = bench.try_(cold="template")
    template = clean.process_of("python")
    points = [point for point, _ in clean.points if process(point) == template]
    for point in choose(points, SAMPLE):
        trial = bench.try_(point, cold="template")
        assert trial.struck and trial.reply.status == "ok", point
        # A template that could not start is not tried again for a while.
        bench.daemon.reload(bench.daemon.policy_file.read_text())
    assert f"{template} pivot_root 1" in points


@pytest.mark.parametrize("request_", [SHELL, PYTHON], ids=["fresh", "forked"])
def test_each_process_is_killed_at_each_message(bench, choose, request_):
    bench = bench(request_)
    clean = bench.try_()
    front = clean.process_of("snipd-front")
    points = [point for point, _ in clean.points]
    stages = [point for point in points if " sendmsg " in point]
    kills = [
        f"{victim} {stage}"
        for stage in stages
        for victim in sorted({MONITOR, front, *map(process, points[: points.index(stage) + 1])})
    ]
    unseen = {None, "refused", "ok"}
    for kill in choose(kills, SAMPLE, lambda: unseen):
        victim, stage = kill.split(" ", 1)
        trial = bench.try_(stage, victim)
        if trial.struck and victim == MONITOR:
            bench.daemon.process.wait()
            wait_until(lambda: not set(bench.traced) & set(host.living()), "helpers to end")
            bench.daemon.start()
        elif trial.struck and victim == front:
            # A front drops its clients a moment before the monitor can see that it is gone.
            wait_until(lambda: bench.traced[int(front) - 1] not in host.living(), "it to end")
        unseen.discard(trial.reply and trial.reply.get("status", "refused"))
        bench.assert_recovered(kill)
    assert len(stages) > 10 and unseen == set()


def test_the_saboteur_refuses_to_work_outside_its_namespaces():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as canary:
        command = ["unshare", "--mount", BUILD / "tests/saboteur", "", "", str(canary.pid)]
        done = call(*command, check=False)

    assert done.returncode == 1 and "make test-faults" in done.stderr
