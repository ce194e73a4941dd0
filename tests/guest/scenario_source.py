"""An installation from source, under systemd. Only in the guest, before the package is there."""

import os
from pathlib import Path

from commands import call
from harness import Endpoint


def install_files(action):
    """The body of `make install` and `make uninstall`: the guest has no compiler."""
    env = {**os.environ, "B": "build", "PREFIX": "/usr/local", "DESTDIR": ""}
    return call("systemd/install-files", action, env=env).stdout


def test_the_printed_steps_start_the_service_and_uninstall_stops_it():
    steps = [line for line in install_files("install").splitlines() if "systemctl" in line]
    call("sh", "-ec", "\n".join(steps))
    service = Endpoint("/run/snipd/snipd.sock")
    assert service.shell("echo installed").stdout == "installed\n"
    monitor = Path(f"/proc/{service.ask(op='status').pid}")
    assert (monitor / "exe").readlink() == Path("/usr/local/sbin/snipd")

    install_files("uninstall")
    # The package must make these by itself.
    call("userdel", "snip-http")
    call("groupdel", "snip")

    assert not monitor.exists() and not service.socket.exists()
    assert [*Path("/usr/local").rglob("snip*"), *Path("/etc").rglob("snip*")] == []
