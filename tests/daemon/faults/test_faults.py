"""Every system call that builds a run fails in turn, and every process dies at every stage."""

import os
import re
from pathlib import Path

import host
import pytest
from harness import ROOT, SLOW, Daemon, wait_until
from sabotage import attempt, sabotage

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

    def __init__(self, daemon, folder, request):
        self.daemon, self.marks = daemon, folder / "work/marks"
        self.request = {**request, "workspace": str(folder / "work"), "memory_mb": 100}
        self.clean = attempt(daemon, self.request)
        assert self.clean.reply.status == "ok" and self.clean.walls, self.clean
        self.settle()
        self.leased = daemon.ask(op="status").leased_ids

    def children(self, program):
        return host.children(self.daemon.process.pid, program)

    def settle(self):
        monitor = self.daemon.process.pid

        def only_helpers():
            children = host.read(f"/proc/{monitor}/task/{monitor}/children").split()
            return len(children) == len(self.children("snipd-front") + self.children("template"))

        wait_until(only_helpers, "the run's processes to end")

    def try_(self, point="", victim="", cold=""):
        """`cold` is a helper that must start afresh. Otherwise it is traced as it is."""
        for pid in self.children(cold) if cold else ():
            host.kill(pid)
        self.settle()
        self.marks.write_text("")
        self.traced = self.children("snipd-front") + self.children("template")
        trial = sabotage(self.daemon, self.request, point, victim, () if cold else self.traced)
        self.judge(trial, f"{point} {victim}")
        return trial

    def judge(self, trial, where):
        marks = len(self.marks.read_text())
        assert marks <= 1, where
        for process, walls in trial.walls.items():
            assert walls == self.clean.walls[process], f"{where}: {process}"
        if "waiting" in trial.printed:
            assert trial.printed == self.clean.printed, where
        if trial.reply and trial.reply.get("status") == "ok":
            assert marks == 1 and trial.printed == self.clean.printed, where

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
    return lambda request: Bench(start(POLICY.replace("DIR", str(folder))), folder, request)


def steps_in(source):
    return set(re.findall(r'^\t\{ "([a-z -]+)", [a-z_]+ \}', (ROOT / source).read_text(), re.M))


def fail_each(bench, points, **options):
    """Returns what the callers, and the log, were told."""
    told, struck = [], 0
    for point in points:
        trial = bench.try_(point, **options)
        struck += trial.struck
        told.append(str(trial.reply))
        bench.assert_recovered(point)
    # How often a descriptor is written to depends a little on timing.
    assert struck > 0.9 * len(points) > 0
    return "\n".join(told) + bench.daemon.log()


def test_each_call_of_a_fresh_run_fails_in_turn(bench):
    bench = bench(SHELL)
    told = fail_each(bench, [point for point, _ in bench.try_().points])
    steps = steps_in("daemon/sandbox/build.c") | steps_in("daemon/sandbox/confine.c")
    assert len(steps) > 20 and [step for step in steps if f"sandbox: {step}" not in told] == []


def test_each_call_of_a_forked_run_fails_in_turn(bench):
    bench = bench(PYTHON)
    forks = [point for point, program in bench.try_().points if "python" in program]
    told = fail_each(bench, forks)
    steps = steps_in("daemon/sandbox/confine.c") | {"enter namespaces", "fork from template"}
    assert [step for step in steps if f"sandbox: {step}" not in told] == []


def test_each_call_that_starts_a_front_fails_in_turn(bench):
    bench = bench(SHELL)
    points = [point for point, _ in bench.try_(cold="snipd-front").points]
    starting = points[: next(i for i, point in enumerate(points) if point.startswith("0.1 "))]
    assert "start a front" in fail_each(bench, starting, cold="snipd-front")


def test_each_call_that_starts_a_template_fails_in_turn(bench):
    bench = bench(PYTHON)
    points = [point for point, _ in bench.try_(cold="template").points if point.startswith("0.0 ")]
    for point in points:
        trial = bench.try_(point, cold="template")
        assert trial.struck and trial.reply.status == "ok", point
        # A template that could not start is not tried again for a while.
        bench.daemon.reload(bench.daemon.policy_file.read_text())
    assert "0.0 pivot_root 1" in points


@pytest.mark.parametrize("request_", [SHELL, PYTHON], ids=["fresh", "forked"])
def test_each_process_is_killed_at_each_message(bench, request_):
    bench = bench(request_)
    points = [point for point, _ in bench.try_().points]
    stages = [point for point in points if " sendmsg " in point]
    outcomes = set()
    for stage in stages:
        alive = {point.split()[0] for point in points[: points.index(stage) + 1]}
        for victim in sorted(alive | {"0", "1"}):
            trial = bench.try_(stage, victim)
            if trial.struck and victim == "0":
                bench.daemon.process.wait()
                wait_until(lambda: not set(bench.traced) & set(host.living()), "helpers to end")
                bench.daemon.start()
            elif trial.struck and victim == "1":
                # A front drops its clients a moment before the monitor can see that it is gone.
                wait_until(lambda: bench.traced[0] not in host.living(), "the front to end")
            outcomes.add(trial.reply and trial.reply.get("status", "refused"))
            bench.assert_recovered(f"{stage} {victim}")
    assert len(stages) > 10 and outcomes >= {None, "refused", "ok"}


def test_a_disk_that_fills_under_the_audit_log_loses_whole_records_and_recovers(folder):
    mount = 'mount -t tmpfs -o size=8k tmpfs "$0" && head -c 4096 /dev/zero >"$0/ballast"'
    wrapper = ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', folder]
    daemon = Daemon(wrapper=wrapper, args=["--audit-log", folder / "audit"])
    try:
        disk = Path(f"/proc/{daemon.process.pid}/root{folder}")
        daemon.audit_file = disk / "audit"
        assert {daemon.shell("true").status for _ in range(30)} == {"ok"}
        lost = daemon.ask(op="status").audit_records_lost
        assert 0 < lost == 30 - len(daemon.audit())
        assert daemon.log().count("audit records are being lost: No space left") == 1
        os.unlink(disk / "ballast")
        daemon.shell("exit 7")
        assert daemon.audit()[-1].exit_code == 7 and len(daemon.audit()) == 31 - lost
    finally:
        daemon.stop()
