"""Starting, stopping and dying: nothing is left behind, and the next request works."""

import fcntl
import os
import signal
import subprocess
from pathlib import Path

import host
import pytest
from harness import PATIENCE, SNIPCTL, SNIPD, wait_until
from host import Sleeper

guest = pytest.mark.guest


@guest
@pytest.mark.parametrize("language", ["shell", "python"])
def test_a_vanished_client_leaves_nothing(daemon, language):
    mounts = Path("/proc/self/mountinfo").read_text()
    with Sleeper(daemon, language) as run:
        groups = host.cgroups_of(run.pid).values()

    wait_until(lambda: not run.started(), "the run to end")
    wait_until(lambda: not any(group.exists() for group in groups), "its cgroups to go")
    assert Path("/proc/self/mountinfo").read_text() == mounts


@guest
def test_a_killed_daemon_and_a_restart_leave_nothing(start):
    daemon = start()
    mounts = Path("/proc/self/mountinfo").read_text()
    assert daemon.python("1").status == "ok" and host.parked(daemon, "python")
    with Sleeper(daemon) as run:
        groups = host.cgroups_of(run.pid).values()
        processes = set(host.processes_in_block(run.uid))
        directory = os.open(host.cgroups_of(run.pid)[""].parent, os.O_RDONLY)
        try:
            daemon.process.kill()
            # Any daemon that starts would clear up after this one, unless its lock is held.
            fcntl.flock(directory, fcntl.LOCK_EX)
            daemon.process.wait()
            assert run.connection.lines.read() == b""
            wait_until(lambda: not processes & set(host.living()), "its processes to end")
        finally:
            os.close(directory)

    daemon.start()
    wait_until(lambda: not any(group.exists() for group in groups), "its cgroups to go")
    assert len(processes) > 4 and Path("/proc/self/mountinfo").read_text() == mounts
    assert daemon.shell("echo again").stdout == "again\n"


def test_a_daemon_starts_beside_cgroups_that_it_cannot_clear(start):
    daemon = start()
    with Sleeper(daemon) as run:
        old = host.cgroups_of(run.pid)[""].parent
    stuck = old / "init/stuck"
    stuck.mkdir()
    try:
        daemon.process.terminate()
        daemon.process.wait()
        daemon.start()

        with Sleeper(daemon) as run:
            assert stuck.exists() and host.cgroups_of(run.pid)[""].parent != old
    finally:
        stuck.rmdir()
        start()  # It clears the rest.


@guest
def test_sigterm_drains_and_then_leaves_nothing(start):
    daemon = start()
    with daemon.connect() as connection:
        event = connection.ask(
            id=1,
            language="shell",
            stream=True,
            stdin_open=True,
            code="echo; read -r word; exit $word",
        )
        (front,) = host.children(daemon.process.pid, "snipd-front")
        groups = [group.parent for group in host.cgroups_of(front).values()]
        inodes = [group.stat().st_ino for group in groups]
        daemon.process.terminate()
        wait_until(lambda: not daemon.socket.exists(), "the socket to close")
        assert connection.ask(id=2, language="shell", code="").error.code == "busy"
        assert (
            event.event == "stdout" and connection.ask(op="stdin", id=1, data="7\n").exit_code == 7
        )

    assert daemon.process.wait(PATIENCE) == 0 and front not in host.living()
    # Another daemon may have taken the name since.
    assert not any(g.exists() and g.stat().st_ino == inode for g, inode in zip(groups, inodes))


def test_drain_timeout_ends_what_is_still_running(start):
    daemon = start("[daemon]\ndrain_timeout = 100ms")
    with Sleeper(daemon) as run:
        daemon.process.terminate()
        result = run.connection.read()

    assert result.status == "cancelled" and "stopping" in result.message


@pytest.mark.parametrize("program", ["snipd-front", "snipd-init"])
def test_a_helper_that_dies_costs_only_its_runs(start, program):
    daemon = start("[defaults]\npool = 0\n[user 4001]\ntiers = read-only")
    with Sleeper(daemon, uid=4001) as bystander:
        others = set(host.children(daemon.process.pid, program))
        with Sleeper(daemon) as run:
            (victim,) = set(host.children(daemon.process.pid, program)) - others
            host.kill(victim)
            line = run.connection.lines.readline()
            wait_until(lambda: not run.started(), "the run to end")
        assert line == b"" if program == "snipd-front" else b'"internal"' in line
        assert bystander.cancel().status == "cancelled"
    assert daemon.shell("echo next").stdout == "next\n"


def test_parked_sandboxes_that_die_are_not_handed_out(start):
    daemon = start()
    daemon.shell("")
    assert host.parked(daemon) == 2
    for init in host.children(daemon.process.pid, "snipd-init"):
        host.kill(init)

    wait_until(lambda: host.parked(daemon) == 0, "the pool to notice")
    assert daemon.shell("echo next").stdout == "next\n"


def test_a_pool_grows_with_demand_and_an_idle_daemon_holds_nothing(start):
    daemon = start("[defaults]\npool = 3")
    with daemon.connect() as connection:
        for _ in range(12):
            connection.send(language="python", code="1")
        assert all(connection.read().status == "ok" for _ in range(12))
    assert host.parked(daemon, "python") >= 3

    daemon.reload("[daemon]\nidle_timeout = 200ms")
    assert daemon.python("1").status == "ok"
    wait_until(lambda: not host.children(daemon.process.pid, ""), "everything to stop")
    wait_until(lambda: daemon.ask(op="status").leased_ids == 1, "only this front's id to be left")


def test_no_pool_means_nothing_is_parked(start):
    daemon = start("[defaults]\npool = 0")

    assert daemon.shell("").status == "ok" and host.parked(daemon) == 0


def private(*command, **options):
    return subprocess.run(
        [SNIPD, "--", *command], capture_output=True, text=True, timeout=PATIENCE, **options
    )


ASK = """
import os, socket
with socket.socket(socket.AF_UNIX) as s:
    s.connect(os.environ["SNIP_SOCKET"])
    s.sendall(b'{"language":"shell","code":"echo hi"}\\n')
    print(os.getuid(), os.environ["SNIP_SOCKET"], s.makefile().readline())
exit(3)
"""


@guest
@pytest.mark.parametrize("sudo", [{}, {"SUDO_UID": "4001", "SUDO_GID": "4001"}])
def test_a_command_gets_a_private_daemon_as_the_invoking_user(sudo):
    done = private("/usr/bin/python3", "-c", ASK, env={"PATH": os.environ["PATH"], **sudo}, cwd="/")
    uid, socket, reply = done.stdout.split(maxsplit=2)

    assert (done.returncode, done.stderr, uid) == (3, "", sudo.get("SUDO_UID", "0"))
    assert '"stdout":"hi\\n"' in reply and not Path(socket).parent.exists()


def test_a_command_that_is_missing_or_killed_gives_a_shells_status():
    missing = private("no-such-program")

    assert missing.returncode == 127 and "no-such-program: No such file" in missing.stderr
    assert private("sh", "-c", "kill -TERM $$").returncode == 128 + signal.SIGTERM


def test_a_second_daemon_leaves_the_firsts_socket_alone(start):
    daemon = start()
    second = subprocess.run([SNIPD, "--socket", daemon.socket], capture_output=True, text=True)

    assert second.returncode == 1 and "Is another snipd running?" in second.stderr
    assert daemon.shell("").status == "ok"


def test_cgroups_are_made_beneath_the_given_parent(start, daemon):
    parent = host.cgroups_of(os.getpid())[""] / f"snipd-test-{os.getpid()}"
    if not host.HYBRID:
        parent = host.cgroups_of(daemon.ask(op="status").pid)[""].parent / parent.name
    parent.mkdir()
    try:
        done = subprocess.run(
            [SNIPD, "--cgroup-parent", parent, "--", "ls", parent], capture_output=True, text=True
        )
    finally:
        parent.rmdir()

    assert done.returncode == 0 and "snipd." in done.stdout


def test_runs_start_beneath_a_cpu_quota_lower_than_their_own(daemon):
    groups = host.cgroups_of(os.getpid() if host.HYBRID else daemon.ask(op="status").pid)
    parent = (groups["cpu"] if host.HYBRID else groups[""].parent) / f"half-{os.getpid()}"
    parent.mkdir()
    try:
        (parent / ("cpu.cfs_quota_us" if host.HYBRID else "cpu.max")).write_text("50000")
        enter = ["sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', parent]
        done = subprocess.run(
            [*enter, SNIPD, "--", SNIPCTL, "exec", "-n", "-l", "shell", "-c", "echo ran"],
            capture_output=True,
            text=True,
        )
    finally:
        parent.rmdir()

    assert (done.stdout, done.stderr) == ("ran\n", "")


def test_an_unusable_cgroup_parent_says_how_to_prepare_one(folder):
    done = subprocess.run(
        [SNIPD, "--cgroup-parent", folder, "--", "true"], capture_output=True, text=True
    )

    assert done.returncode == 1 and "Delegate=yes" in done.stderr and list(folder.iterdir()) == []


def test_a_daemon_with_a_run_directory_of_its_own_harms_no_other(start):
    apart = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /run && exec "$@"', "-"]
    first = start()
    parent = host.cgroups_of(first.process.pid)[""].parent
    with Sleeper(first) as run:
        second = start(wrapper=apart, args=[] if host.HYBRID else ["--cgroup-parent", parent])
        with Sleeper(second) as other:
            assert run.pid not in host.processes_in_block(other.uid)
        assert run.cancel().status == "cancelled"
        second.process.terminate()
        second.process.wait()


def test_a_lock_file_that_anyone_could_read_and_so_lock_is_made_private(start):
    script = 'mount -t tmpfs none /run && install -m 644 /dev/null /run/snipd-ids.lock && exec "$@"'
    daemon = start(wrapper=["unshare", "--mount", "sh", "-c", script, "-"])

    lock = Path(f"/proc/{daemon.process.pid}/root/run/snipd-ids.lock")

    assert lock.stat().st_mode & 0o777 == 0o600
