"""The installed package's life under systemd. These run in order, and only in the guest."""

import json
import os
import pwd
import signal
import urllib.request
from pathlib import Path

import pytest
from commands import call
from harness import PATIENCE, Endpoint, slow_policy, wait_until

DROP_IN = Path("/etc/snipd/policy.d/50-scenario.conf")
SLOW_DROP_IN = DROP_IN.with_name("00-slow.conf")
CGROUP = Path("/sys/fs/cgroup/system.slice/snipd.service")
UNITS = ["snipd.socket", "snipd.service", "snip-http.service"]
service = Endpoint("/run/snipd/snipd.sock")


def snipctl_as(user, *arguments, check=True):
    return call("runuser", "-u", user, "--", "snipctl", *arguments, check=check)


def unit(name):
    return call("systemctl", "show", "--value", "--property", name, "snipd.service").stdout.strip()


def read_line(connection):
    line = ""
    while not line.endswith("\n"):
        line += connection.read().data
    return line


def start_waiting_run(connection):
    """Starts a run that echoes a line once it is given one, and returns when it is running."""
    code = 'echo started; read -r line; echo "$line"'
    connection.send(id=1, language="shell", code=code, stdin_open=True, stream=True)
    assert read_line(connection) == "started\n"


def default_memory_mb():
    shell = next(entry for entry in service.ask(op="info").languages if entry["name"] == "shell")
    return shell["limits"]["read-only"]["memory_mb"]


def run_uids():
    """The owners of all processes that belong to no account: fronts and sandboxes."""
    owners = set(map(int, call("ps", "-e", "-o", "uid=").stdout.split()))
    return owners - {account.pw_uid for account in pwd.getpwall()}


@pytest.fixture(scope="module", autouse=True)
def accounts():
    SLOW_DROP_IN.write_text(slow_policy())
    call("useradd", "--create-home", "--groups", "snip", "member")
    call("useradd", "--create-home", "outsider")


def test_systemd_finds_no_fault_in_the_units():
    done = call("systemd-analyze", "verify", "--man=no", *UNITS)

    assert done.stdout + done.stderr == ""


def test_only_the_socket_is_enabled():
    done = call("systemctl", "is-enabled", *UNITS)

    assert done.stdout.split() == ["enabled", "disabled", "disabled"]


def test_a_member_runs_sql_by_socket_activation():
    assert unit("ActiveState") == "inactive"

    done = snipctl_as("member", "exec", "--lang", "sql", "-c", "select 6 * 7 as answer")

    assert done.stdout == "answer\n42\n"
    assert unit("ActiveState") == "active"
    assert service.ask(op="status").cgroups == "v2"


def test_a_member_edits_a_workspace():
    project = Path("/home/member/project")
    call("runuser", "-u", "member", "--", "sh", "-c", f"mkdir {project}; echo one >{project}/old")

    options = ["--lang", "shell", "--tier", "workspace-write", "--workspace", project]
    snipctl_as("member", "exec", *options, "-c", "echo two >>old; echo three >new")

    assert (project / "old").read_text() == "one\ntwo\n"
    assert (project / "new").read_text() == "three\n"
    assert (project / "new").owner() == "member"


def test_a_non_member_is_refused_and_told_how_to_get_access():
    done = snipctl_as("outsider", "exec", "--lang", "shell", "-c", "echo ran", check=False)

    assert (done.returncode, done.stdout) == (125, "")
    assert "usermod" in done.stderr


def test_the_journal_holds_runs_and_refusals():
    def records(user):
        match = ["SYSLOG_IDENTIFIER=snipd", f"SNIP_UID={pwd.getpwnam(user).pw_uid}"]
        return list(map(json.loads, call("journalctl", "-o", "json", *match).stdout.splitlines()))

    refusals = wait_until(lambda: records("outsider"), "the refusal's record")
    runs = records("member")

    assert [record["SNIP_STATUS"] for record in refusals] == ["forbidden"]
    assert [record["SNIP_STATUS"] for record in runs] == ["ok", "ok"]
    assert runs[1]["SNIP_LANGUAGE"] == "shell"
    assert runs[1]["_SYSTEMD_UNIT"] == "snipd.service"


def test_the_http_gateway_serves_under_its_own_unit():
    token, tokens = "a-token-for-this-test-only", Path("/etc/snipd/http-tokens")
    tokens.write_text(token + "\n")
    call("systemctl", "start", "snip-http.service")
    tokens.unlink()
    body = json.dumps({"language": "bash", "code": "echo served", "run_timeout": 60}).encode()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    request = urllib.request.Request("http://127.0.0.1:8080/run_code", body, headers)

    with urllib.request.urlopen(request, timeout=PATIENCE) as reply:
        assert json.load(reply)["run_result"]["stdout"] == "served\n"
    call("systemctl", "stop", "snip-http.service")


def test_a_drop_in_changes_a_limit_after_reload():
    hoard = "hoard = b'x' * (100 << 20)"
    assert service.python(hoard).status == "ok"
    pid = unit("MainPID")

    DROP_IN.write_text("[tier read-only]\nmemory = 64M\n")
    call("systemctl", "reload", "snipd")
    wait_until(lambda: default_memory_mb() == 64, "the new limit")

    assert service.python(hoard).status == "memory_limit"
    assert (unit("MainPID"), unit("ActiveState")) == (pid, "active")


def test_reloading_a_bad_policy_fails_and_keeps_the_old_one():
    DROP_IN.write_text("[tier read-only]\nmemory = plenty\n")
    done = call("systemctl", "reload", "snipd", check=False)
    DROP_IN.unlink()

    assert done.returncode != 0
    assert default_memory_mb() == 64


def test_the_daemon_feeds_the_watchdog():
    first = unit("WatchdogTimestampMonotonic")
    pid = unit("MainPID")

    wait_until(lambda: unit("WatchdogTimestampMonotonic") != first, "the next notice")

    assert unit("MainPID") == pid


def test_a_restart_finishes_runs_and_keeps_waiting_callers():
    pid = unit("MainPID")
    with service.connect() as running:
        start_waiting_run(running)
        call("systemctl", "restart", "--no-block", "snipd.service")
        wait_until(lambda: unit("ActiveState") == "deactivating", "the drain")
        with service.connect() as waiting:
            waiting.send(language="shell", code="echo waited")
            running.send(op="stdin", id=1, data="finished\n", eof=True)

            assert read_line(running) == "finished\n"
            assert running.read().status == "ok"
            assert waiting.read().stdout == "waited\n"
    assert unit("MainPID") != pid


def test_kill_9_ends_the_runs_and_the_service_comes_back():
    with service.connect() as running:
        start_waiting_run(running)
        old = [Path("/proc", pid) for file in CGROUP.rglob("cgroup.procs")
               for pid in file.read_text().split()]  # fmt: skip
        assert len(old) >= 4  # monitor, front, init and the run
        os.kill(int(unit("MainPID")), signal.SIGKILL)
        wait_until(lambda: not any(map(Path.exists, old)), "the old processes to end")

    assert service.shell("echo back").stdout == "back\n"


def test_an_upgrade_restarts_the_daemon():
    pid = unit("MainPID")

    call("dpkg", "--install", "given/snipd.deb")

    assert service.shell("echo upgraded").stdout == "upgraded\n"
    assert unit("MainPID") != pid


def test_removal_leaves_nothing_running():
    assert run_uids() and CGROUP.exists()
    SLOW_DROP_IN.unlink()

    call("dpkg", "--purge", "snipd")

    wait_until(lambda: not run_uids(), "the last process to be reaped")
    assert call("pgrep", "^snipd", check=False).stdout == ""
    assert call("systemctl", "list-units", "--no-legend", "snip*").stdout == ""
    left = [CGROUP, service.socket, Path("/usr/lib/snipd"), Path("/etc/snipd")]
    assert [*filter(Path.exists, left), *Path("/etc/systemd").rglob("snip*")] == []
