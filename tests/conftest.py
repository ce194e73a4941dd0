import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import Daemon, Endpoint

pytest_plugins = ["sampling", "session_support"]


@pytest.fixture(scope="session")
def daemon():
    """A daemon with the shipped policy: a private one, or the one at SNIP_TEST_SOCKET."""
    if "SNIP_TEST_SOCKET" in os.environ:
        yield Endpoint(os.environ["SNIP_TEST_SOCKET"])
        return
    shared = Daemon()
    yield shared
    shared.stop()


@pytest.fixture
def start():
    """Starts daemons of the test's own, as `start(policy)`."""
    with contextlib.ExitStack() as stack:

        def start_daemon(policy="", **options):
            started = Daemon(policy, **options)
            stack.callback(started.stop)
            return started

        yield start_daemon


@pytest.fixture
def folder():
    """A directory that any user can reach, on a disk: older kernels cannot idmap a tmpfs."""
    path = Path(tempfile.mkdtemp(prefix="snipd-test-", dir="/var/tmp"))
    path.chmod(0o755)
    yield path
    shutil.rmtree(path)
