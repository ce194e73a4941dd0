"""snipd as the first process of a privileged container, with no systemd in it."""

import tempfile
from pathlib import Path

import pytest
from commands import call
from harness import Endpoint, slow_policy, wait_until

# The image is the guest's own root, under an overlay. The overlay's upper half must lie elsewhere.
PODMAN = ["podman", "--root", "/run/podman-test", "--storage-driver", "vfs"]
IMAGE = ["--rootfs", "/:O"]
ID_LOCK = Path("/run/snipd-ids.lock")


def podman(*arguments):
    return call(*PODMAN, *arguments).stdout


@pytest.fixture(scope="module")
def container():
    with tempfile.TemporaryDirectory() as sockets, tempfile.TemporaryDirectory() as policy:
        Path(policy, "00-slow.conf").write_text(slow_policy())
        endpoint = Endpoint(Path(sockets, "snipd.sock"))
        ID_LOCK.touch(0o600)
        podman(
            "run", "--detach", "--name", "snipd", "--privileged", "--cgroupns", "private",
            "--network", "none", "--pids-limit", "-1", "--stop-timeout", "75",
            "--volume", f"{ID_LOCK}:{ID_LOCK}",
            "--volume", f"{sockets}:/run/snipd", "--volume", f"{policy}:/etc/snipd/policy.d:ro",
            *IMAGE, "/usr/sbin/snipd", "--audit-log", "/var/log/snipd.jsonl",
        )  # fmt: skip
        wait_until(lambda: endpoint.socket.exists() or state("Running") != "true", "its socket")
        assert endpoint.socket.exists(), call(*PODMAN, "logs", "snipd").stderr
        yield endpoint
        podman("rm", "--force", "snipd")


def state(field):
    return podman("inspect", "--format", f"{{{{.State.{field}}}}}", "snipd").strip()


def test_the_daemon_is_the_first_process_and_has_cgroup_v2(container):
    status = container.ask(op="status")

    assert (status.pid, status.cgroups) == (1, "v2")


def test_a_caller_on_the_host_gets_a_confined_run(container):
    result = container.shell("grep -E '^(CapEff|Seccomp):' /proc/self/status; ls /checkout")

    assert result.stdout == "CapEff:\t0000000000000000\nSeccomp:\t2\n"
    assert "No such file" in result.stderr


def test_the_memory_limit_holds(container):
    hoard = "hoard = b'x' * (100 << 20)"

    assert container.python(hoard, memory_mb=64).status == "memory_limit"
    assert container.python(hoard, memory_mb=256).status == "ok"


def test_a_caller_whose_process_it_cannot_see_gets_no_workspace(container):
    refusal = container.shell("ls", workspace="/checkout").error

    assert "workspace" in refusal.message


def test_a_caller_in_the_container_runs_sql(container):
    command = ["snipctl", "exec", "-n", "--lang", "sql", "-c", "select 6 * 7 as answer"]

    assert podman("exec", "snipd", *command) == "answer\n42\n"


def test_stopping_the_container_ends_the_daemon_cleanly(container):
    podman("stop", "snipd")

    assert state("ExitCode") == "0"
