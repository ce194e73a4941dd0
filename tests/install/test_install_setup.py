"""The set-up on a fresh machine, and the rule that a skipped test is no pass."""

import shutil
import subprocess
import sys

import pytest
from harness import BUILD, ROOT, SNIPD

PROGRAMS = ["awk", "bash", "echo", "find", "grep", "make", "sh", "sort", "xargs"]


def make_on_a_bare_machine(folder, target, known):
    """Gives the words that a mock apt-get, which fails, was given last, and how make ended."""
    for name in PROGRAMS:
        (folder / name).symlink_to(shutil.which(name))
    mocks = {
        "dpkg-query": known,
        "apt-get": f'echo "$@" >{folder}/asked; case "$*" in *update) ;; *) exit 1 ;; esac',
    }
    for name, body in mocks.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)

    env = {"PATH": str(folder)}
    done = subprocess.run(["make", target], cwd=ROOT, env=env, capture_output=True)
    return set((folder / "asked").read_text().split()), done


def test_with_only_make_the_demo_begins_by_installing_what_is_missing(folder):
    known = "echo installed gcc; echo config-files pkgconf"

    asked, done = make_on_a_bare_machine(folder, "demo", known)

    assert {"install", "libseccomp-dev", "npm", "pkgconf"} <= asked
    assert not {"gcc", "clang-tidy"} & asked
    assert done.returncode != 0 and b"not found" not in done.stderr, done.stderr


def test_make_packages_begins_by_installing_what_packs_the_libraries(folder):
    asked, done = make_on_a_bare_machine(folder, "packages", "true")

    assert {"npm", "python3-pip", "python3-setuptools", "python3-wheel"} <= asked
    assert "gcc" not in asked and done.returncode != 0


@pytest.mark.parametrize(
    "installed, offered, expected",
    [("", "new old", ["new"]), ("", "old", ["old"]), ("old", "new old", [])],
)
def test_of_two_packages_the_first_that_is_offered_is_installed(
    folder, installed, offered, expected
):
    mocks = {
        "dpkg-query": f"echo installed {installed}",
        "apt-cache": f'for name in {offered}; do [ $name != "$2" ] || echo Version: 1; done',
        "apt-get": 'echo "$@"',
    }
    for name, body in mocks.items():
        (folder / name).write_text(f"#!/bin/sh\n{body}\n")
        (folder / name).chmod(0o755)
    (folder / "list").write_text("new|old\n")
    command = [ROOT / "tests/setup/install-packages", folder / "list"]

    said = subprocess.check_output(command, env={"PATH": f"{folder}:/usr/bin:/bin"}, text=True)

    assert said.partition("--no-install-recommends")[2].split() == expected


def test_the_demo_runs():
    command = [SNIPD, "--", ROOT / "tests/setup/demo", BUILD / "snipctl"]

    done = subprocess.run(command, env={"PATH": "/usr/bin"}, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    assert "answer,version\n42," in done.stdout


@pytest.mark.parametrize(
    "source, status",
    [
        ("", 0),
        ("def test_more(): pytest.skip()", 1),
        ("def test_more(): pytest.xfail()", 1),
    ],
)
def test_a_skipped_test_fails_the_run(folder, source, status):
    (folder / "test_sample.py").write_text(f"import pytest\ndef test_one(): assert 1\n{source}\n")
    command = [sys.executable, "-m", "pytest", "-p", "tests.setup.no_skips", folder]

    assert subprocess.run(command, cwd=ROOT, capture_output=True).returncode == status
