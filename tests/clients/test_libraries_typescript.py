"""The TypeScript package, as npm installs it outside the checkout, on node and on bun."""

import contextlib
import json
import shutil
import subprocess

import pytest
from agents.common import (
    BUN, LONG_POLICY, MODULES, NO_ACCESS, PACKAGES, PLOT, examples, killed, wait_running,
)  # fmt: skip
from harness import PATIENCE, ROOT
from session_support import CHATTY_JOB, let_job_print
from snipctl_support import result, scripted

pytestmark = pytest.mark.parametrize("runtime", ["node", BUN], ids=["node", "bun"])


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """The checks and the README's example, compiled strictly against the package's own types."""
    path = tmp_path_factory.mktemp("project")
    (path / "package.json").write_text(json.dumps({"type": "module"}))
    shutil.copy(ROOT / "tests/clients/library-checks.ts", path)
    (path / "example.ts").write_text(*examples(ROOT / "client/typescript/README.md", "ts"))
    install = ["npm", "install", "--offline", "--no-audit", *PACKAGES.glob("*.tgz")]
    subprocess.run(install, cwd=path, check=True)
    assert [module.name for module in path.glob("node_modules/[!.]*")] == ["snipd"]
    tsc = [MODULES / ".bin/tsc", "--strict", "--skipLibCheck", "--target", "es2022"]
    tsc += ["--module", "nodenext", "--typeRoots", MODULES / "@types", "--types", "node"]
    subprocess.run([*tsc, "library-checks.ts", "example.ts"], cwd=path, check=True)
    return path


class Check:
    """One of library-checks.ts. It must pass, and its process must then exit by itself."""

    def __init__(self, runtime, project, daemon, *args):
        self.process = subprocess.Popen(
            [runtime, "library-checks.js", *args], cwd=project, env={**daemon.env, "PLOT": PLOT},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0,
        )  # fmt: skip

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with contextlib.ExitStack() as stack:
            stack.callback(self.process.kill)
            printed, _ = self.process.communicate(timeout=PATIENCE)
        assert (self.process.returncode, printed) == (0, b"passed\n")

    def reach_pause(self):
        assert self.process.stdout.readline() == b"paused\n"

    def resume(self):
        self.process.stdin.write(b"\n")


def test_the_readmes_example_runs(runtime, project, daemon):
    command = [runtime, "example.js"]

    printed = subprocess.check_output(command, cwd=project, env=daemon.env, timeout=PATIENCE)

    assert printed.split() == b"42 a b 1,4,9 one two ok accepted,wrong_answer".split()


@pytest.mark.parametrize("name", ["bytes", "values", "sessions", "refusals", "streams"])
def test_the_package_handles(runtime, project, start, name):
    daemon = start(LONG_POLICY)
    with Check(runtime, project, daemon, name):
        pass

    wait_running(daemon, 0)


@pytest.mark.parametrize("name", ["cases", "compiling"])
def test_the_package_judges(runtime, project, daemon, name):
    with Check(runtime, project, daemon, name):
        pass


def test_a_session_goes_back_grows_and_works_in_the_background(runtime, project, start, folder):
    with Check(runtime, project, start(), "checkpoints", f"x = 1; {CHATTY_JOB}", folder) as check:
        check.reach_pause()
        let_job_print(folder)
        check.resume()


def test_runs_share_one_connection_and_can_be_aborted(runtime, project, start):
    daemon = start(LONG_POLICY)
    with Check(runtime, project, daemon, "concurrency") as check:
        check.reach_pause()
        assert daemon.ask(op="status").connections == 2
        check.resume()


def test_a_lost_daemon_is_an_exception_and_the_next_call_reconnects(runtime, project, start):
    daemon = start(LONG_POLICY)
    with Check(runtime, project, daemon, "reconnects") as check:
        check.reach_pause()
        wait_running(daemon, 1)
        with killed(daemon):
            check.resume()
            check.reach_pause()
        check.resume()


def test_a_user_without_access_gets_the_refusal(runtime, project, start):
    daemon = start(NO_ACCESS)
    with Check(runtime, project, daemon, "outsider"):
        assert daemon.ask(op="info").error.code == "forbidden"


def test_a_result_says_when_it_is_not_the_programs_own(runtime, project, folder):
    def respond(request):
        return [result(id=request["id"], status="timeout", fault="overload", cpu_wait_ms=7.5)]

    with scripted(folder, respond) as endpoint, Check(runtime, project, endpoint, "fault"):
        pass
