"""What a session may do between its calls, and that its jobs and copies end with it."""

import host
import pytest
from harness import wait_until


def start_job(daemon, **fields):
    """Returns the pid of a process that the session's first call leaves behind."""
    name = f"job-{daemon.dir.name}"
    code = f"""
import subprocess
job = subprocess.Popen([{name!r}, "{host.OUTLASTING}"], executable="sleep", start_new_session=True)
"""
    assert daemon.python(code, session="s", **fields).status == "ok"
    return wait_until(lambda: host.named(name), "the job")[0]


@pytest.mark.parametrize("background", [False, True])
def test_only_a_background_session_runs_between_calls(start, background):
    daemon = start()
    group = host.cgroups_of(start_job(daemon, background=background))[""]
    daemon.ask(op="status")

    assert host.read(group / "cgroup.freeze") == ("0\n" if background else "1\n")


def test_policy_says_where_a_session_may_run_in_the_background(start):
    daemon = start()
    job = start_job(daemon, background=True)

    daemon.reload("[tier read-only]\nbackground = no\n")

    wait_until(lambda: job not in host.living(), "the job to end")
    assert daemon.shell("", session="other", background=True).error.code == "forbidden"
    assert daemon.shell("", session="other").status == "ok"


def test_background_work_keeps_the_sessions_memory_limit(start, folder):
    daemon = start()
    hog = "python3 -c 'str(1) * (256 << 20)'"
    job = f"(until [ -e go ]; do sleep 0.01; done; {hog}; echo $? > ended) &"
    fields = {"session": "s", "workspace": str(folder), "tier": "workspace-write"}
    assert daemon.shell(job, background=True, memory_mb=64, **fields).status == "ok"

    (folder / "go").touch()

    assert wait_until(lambda: host.read(folder / "ended"), "the hog to end") == "137\n"


def test_jobs_and_checkpoints_end_with_their_session(start):
    daemon = start()
    uid = host.uid_of(start_job(daemon, background=True, checkpoint="saved"))

    def processes():
        return [pid for pid in host.living() if host.uid_of(pid) == uid]

    before = processes()
    assert len(before) >= 3 and daemon.ask(op="session_close", session="s").closed
    wait_until(lambda: not set(before) & set(processes()), "its processes to end")
