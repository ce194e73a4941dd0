"""What the tests of the agent clients share."""

import contextlib
import shutil
import signal

from harness import ROOT, wait_until

MODULES = ROOT / "build/agents/node_modules"
PACKAGES = ROOT / "build/packages"
BUN = shutil.which("bun") or "/usr/local/lib/snipd-runtimes/bin/bun"
PLOT = "import matplotlib.pyplot as plt\nplt.plot([1, 3, 2])\nplt.show()"
PNG = b"\x89PNG\r\n\x1a\n"
# It outlasts the harness's patience, so only a cancel can end it in time.
LONG_POLICY = "[tier read-only]\ntimeout = 1h\nmax_timeout = 1h\n"
ONE_SLOT = "[daemon]\nslots_per_cpu = 0.001\n"
NO_ACCESS = "[user root]\ntiers =\n"


def wait_running(daemon, count):
    def settled():
        runs = daemon.ask(op="status").runs
        return [run["state"] for run in runs] == ["running"] * count

    wait_until(settled, f"{count} runs")


@contextlib.contextmanager
def killed(daemon):
    """The daemon dies without warning, and afterwards starts again."""
    daemon.process.send_signal(signal.SIGKILL)
    daemon.process.wait()
    try:
        yield
    finally:
        daemon.start()


def examples(readme, language):
    """The code blocks of a README."""
    blocks = readme.read_text().split("```")[1::2]
    return [block.split("\n", 1)[1] for block in blocks if block.startswith(language + "\n")]
