"""Nothing that stalls outside the daemon holds it up: a sink, a name service, a file system."""

import contextlib
import fcntl
import json
import os
import signal
import subprocess

import pytest
from harness import SNIPCTL, wait_until
from host import pinned


def assert_serves(daemon):
    assert daemon.shell("while :; do :; done", timeout_ms=100).status == "timeout"
    assert daemon.ask(op="status").running == 0


@pytest.fixture
def fifo(folder):
    """A FIFO that holds one page, with its reading end, which nobody reads until told to."""
    os.mkfifo(folder / "fifo")
    with open(os.open(folder / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as reader:
        fcntl.fcntl(reader, fcntl.F_SETPIPE_SZ, 4096)
        yield folder / "fifo", reader


def test_a_stalled_audit_sink_loses_only_what_overflows_and_counts_it(start, fifo):
    path, reader = fifo
    daemon, sent, lines = start(args=["--audit-log", path]), 6000, []
    with daemon.connect() as connection:
        for _ in range(sent // 100):
            connection.send_raw(b"{}\n" * 100)
            assert {connection.read().error.code for _ in range(100)} == {"bad_request"}
    assert_serves(daemon)
    lost = daemon.ask(op="status").audit_records_lost

    def all_came():
        while chunk := reader.read(4096):
            lines.append(chunk.count(b"\n"))
        return sum(lines) == sent + 1 - lost

    assert 0 < lost < sent / 2 and daemon.log().count("audit records are being lost") == 1
    wait_until(all_came, "the records that were kept")


def test_an_audit_log_that_cannot_be_opened_again_holds_nothing_up(start):
    daemon = start()
    daemon.audit_file.unlink()
    os.mkfifo(daemon.audit_file)
    daemon.reload("")
    assert_serves(daemon)

    with daemon.audit_file.open() as reader:
        assert '"event":"reload"' in reader.readline()
        assert '"status":"timeout"' in reader.readline()


def test_a_stalled_stderr_holds_nothing_up(start, fifo):
    path, reader = fifo
    policy = "[language broken]\ncommand = false\nstart = runner\n"
    daemon = start(policy, wrapper=["sh", "-c", 'exec "$@" 2>"$0"', path])
    for _ in range(80):
        assert daemon.run("broken", "").error.code == "internal"
    assert_serves(daemon)

    assert len(reader.read(8192)) > 4000


def with_own_passwd(path):
    script = 'mount --bind "$0" /etc/passwd && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, path]


NARROWED = "[group 4001]\ntiers = read-only\n[user narrowed]\ntiers = pure\n"
ACCOUNTS = "root:x:0:0::/:/bin/sh\nnarrowed:x:4001:4001::/:/bin/sh\nother:x:4002:4001::/:/bin/sh\n"


def test_a_section_that_narrows_holds_when_its_name_cannot_be_looked_up(start, folder):
    passwd = folder / "passwd"
    passwd.write_text(ACCOUNTS)
    daemon = start(NARROWED, wrapper=with_own_passwd(passwd))

    def outcomes():
        replies = [daemon.shell("", uid=uid, gid=4001) for uid in (4001, 4002)]
        return [reply.get("status") or reply.error.message for reply in replies]

    narrowed, other = outcomes()
    assert "you may not use shell" in narrowed and other == "ok"

    passwd.write_text(ACCOUNTS.splitlines()[0] + "\n")
    daemon.reload(NARROWED)
    assert all(f"{daemon.policy_file}:3" in outcome for outcome in outcomes())
    assert daemon.shell("").status == "ok"

    passwd.write_text(ACCOUNTS)
    assert outcomes() == [narrowed, "ok"]


@contextlib.contextmanager
def hung(path):
    """Whoever opens the file waits, as for a server that does not answer, until this ends."""
    previous = signal.signal(signal.SIGIO, signal.SIG_IGN)
    with path.open("r+") as file:
        fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_WRLCK)
        yield lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) != fcntl.F_WRLCK
    signal.signal(signal.SIGIO, previous)


@pytest.mark.parametrize("what", ["a name lookup", "a policy file"])
def test_a_reload_that_hangs_holds_nothing_up_and_then_applies(start, folder, what):
    passwd = folder / "passwd"
    passwd.write_text(ACCOUNTS)
    daemon = start(wrapper=with_own_passwd(passwd))
    daemon.policy_file.write_text(NARROWED)
    with hung(passwd if what == "a name lookup" else daemon.policy_file) as is_awaited:
        daemon.process.send_signal(signal.SIGHUP)
        wait_until(is_awaited, "the reload to hang")
        assert_serves(daemon)
        assert daemon.ask(op="status").reloads == 0
    daemon.wait_ready()

    assert daemon.shell("", uid=4002, gid=4001).status == "ok"


def test_root_closes_a_session_by_uid_while_the_name_service_hangs(start, folder):
    passwd = folder / "passwd"
    passwd.write_text(ACCOUNTS)
    daemon = start("[user 4002]\ntiers = read-only\n", wrapper=with_own_passwd(passwd))
    daemon.shell("", session="work", uid=4002)
    with hung(passwd):
        assert daemon.ask(op="session_close", session="work", user="other").error.code == "busy"
        assert len(daemon.ask(op="session_list", user=4002).sessions) == 1
        assert daemon.ask(op="session_close", session="work", user=4002).closed


def with_a_hung_mount(folder):
    # A minimal root or a container has no /dev/fuse.
    serve_nothing = (
        'mount -t tmpfs tmpfs "$0" && mknod "$0/fuse" c 10 229 && exec 9<>"$0/fuse"'
        ' && mount -it fuse -o fd=9,rootmode=40000,user_id=0,group_id=0 hung "$0" && exec "$@"'
    )
    return ["unshare", "--mount", "sh", "-c", serve_nothing, folder]


def test_a_hung_file_system_holds_up_only_the_runs_that_need_it(start, folder):
    policy = (
        f"[language remote]\ncommand = {folder}/program\nmounts = {folder}\nstart_timeout = 1s\n"
    )
    # The search for leaks at exit waits for every thread to stop, which the hung one cannot.
    unchecked = ["env", "LSAN_OPTIONS=detect_leaks=0"]
    daemon = start(policy, wrapper=[*unchecked, *with_a_hung_mount(folder)])
    with daemon.connect() as connection:
        connection.send(language="remote", code="")

        assert "shell" in [language["name"] for language in daemon.ask(op="info").languages]
        assert daemon.shell("echo served").stdout == "served\n"
        assert "wait for the sandbox" in connection.read().error.message


def test_a_run_whose_workspace_hangs_holds_no_processor(start, folder):
    daemon = start(wrapper=pinned())
    request = json.dumps({"language": "shell", "code": "", "workspace": f"{folder}/project"})
    batch = [*with_a_hung_mount(folder), "env", f"SNIP_SOCKET={daemon.socket}", SNIPCTL, "batch"]

    def states():
        return [run["state"] for run in daemon.ask(op="status").runs]

    with subprocess.Popen(batch, stdin=subprocess.PIPE, text=True) as caller:
        try:
            print(request, file=caller.stdin, flush=True)
            wait_until(lambda: states() == ["starting"], "the mount to begin")

            assert daemon.shell("echo served").stdout == "served\n" and states() == ["starting"]
        finally:
            caller.kill()
