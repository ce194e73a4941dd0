"""The audit log on a disk that fills."""

import os
from pathlib import Path

from harness import Daemon


def test_a_disk_that_fills_under_the_audit_log_loses_whole_records_and_recovers(folder):
    mount = 'mount -t tmpfs -o size=8k tmpfs "$0" && head -c 4096 /dev/zero >"$0/ballast"'
    wrapper = ["unshare", "--mount", "sh", "-c", f'{mount} && exec "$@"', folder]
    daemon = Daemon(wrapper=wrapper, args=["--audit-log", folder / "audit"])
    try:
        disk = Path(f"/proc/{daemon.process.pid}/root{folder}")
        daemon.audit_file = disk / "audit"
        assert {daemon.shell("true").status for _ in range(30)} == {"ok"}
        written = len(daemon.audit())
        lost = daemon.ask(op="status").audit_records_lost
        assert 0 < lost == 30 - written
        assert daemon.log().count("audit records are being lost: No space left") == 1
        os.unlink(disk / "ballast")
        daemon.shell("exit 7")
        assert daemon.audit()[-1].exit_code == 7 and len(daemon.audit()) == 31 - lost
    finally:
        daemon.stop()
