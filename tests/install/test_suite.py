"""The suite's own rules: what it samples, and what it refuses to do."""

import os
import subprocess
import sys

import host
import pytest
from commands import call
from harness import ROOT

CASES = """
import pytest
@pytest.mark.sampled(3)
@pytest.mark.parametrize("n", range(50))
def test_many(n): assert n >= 0
@pytest.mark.parametrize("n", range(2))
def test_few(n): assert n >= 0
"""
PRODUCT = """
import pytest
@pytest.mark.sampled
@pytest.mark.parametrize("n", range(9))
@pytest.mark.parametrize("letter", "abcd")
def test_product(n, letter): assert letter * n is not None
"""


def run_pytest(*arguments):
    env = {**os.environ, "PYTHONPATH": str(ROOT / "tests/support"), "SNIP_TEST_ISOLATED": ""}
    return call(sys.executable, "-m", "pytest", "-q", *arguments, cwd=ROOT, env=env, check=False)


@pytest.fixture
def collected(folder):
    def collect(source, *options):
        (folder / "test_cases.py").write_text(source)
        done = run_pytest("-p", "sampling", "--collect-only", *options, "--rootdir", folder, folder)
        return {line.split("::")[1] for line in done.stdout.splitlines() if "::" in line}

    return collect


def test_a_seed_picks_the_sample_and_all_takes_every_case(collected):
    first, second = collected(CASES, "--seed=1"), collected(CASES, "--seed=2")

    assert len(first) == len(second) == 3 + 2 and first != second and first == collected(CASES)
    assert len(collected(CASES, "--all")) == 50 + 2
    assert len(collected(CASES, "--one-case=test_cases")) == 2


def test_a_sample_of_a_product_has_every_value(collected):
    cases = [name.partition("[")[2] for name in collected(PRODUCT)]

    assert len(cases) < 9 + 4 and set("".join(cases)) >= set("012345678abcd")


def test_a_test_that_a_worker_skips_fails_the_run(folder):
    (folder / "test_cases.py").write_text("import pytest\ndef test_one(): pytest.skip()")
    done = run_pytest("-p", "tests.setup.no_skips", "--numprocesses=1", folder)

    assert done.returncode == 1 and "that is no pass" in done.stdout


def test_faults_are_injected_only_in_namespaces_of_their_own():
    done = run_pytest("--collect-only", "tests/daemon/faults")

    assert done.returncode != 0 and "only in namespaces of their own" in done.stdout


def test_a_test_can_kill_its_descendants_and_no_other_process():
    # The shell leaves `cat` an orphan, which ends with the pipe.
    command = ["sh", "-c", "exec 3<&0; cat <&3 >/dev/null & echo $!"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        orphan = int(shell.stdout.read())
        shell.wait()
        with pytest.raises(ProcessLookupError, match="no process of this test"):
            host.kill(orphan)
        assert orphan in host.living()

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as child:
        host.kill(child.pid)
    assert child.returncode == -9
