"""The rate of the bare loop in floor.c, which is the most that the kernel allows."""

import functools
import os
import re
import subprocess
from pathlib import Path

import host
from harness import ROOT

# Not of the build that is measured, which may be another checkout's.
PROGRAM = Path(os.environ.get("SNIP_TEST_FLOOR", ROOT / "build/tests/floor")).resolve()
# Python is ready to compile and print before it forks, and leaves without tidying up.
WARM_PYTHON = """
import ctypes, gc, os, sys
_, library, loops, seconds, calls = sys.argv
enter = ctypes.PyDLL(library).floor_enter
exec("print(end='', flush=True)", {})
gc.freeze()
enter(int(loops), ctypes.c_double(float(seconds)), calls.encode())
exec("print(6 * 7)", {})
sys.stdout.flush()
os._exit(0)
"""
COMMANDS = {
    "python": ["/usr/bin/python3", "-IS", "-c", WARM_PYTHON, f"{PROGRAM}.so"],
    "tiny": [PROGRAM],
}


def allowed_calls():
    """Those of a run, without their conditions."""
    policy = (ROOT / "policy/15-seccomp.conf").read_text()
    lines = re.findall(r"^allow \+?= ([^#\n]*)", policy, re.M)
    return " ".join({rule.partition(":")[0] for line in lines for rule in line.split()})


def command(kind, loops, seconds):
    # On v2, only a group with no other process in it can hand controllers down.
    scoped = not host.HYBRID and Path("/run/systemd/system").is_dir()
    scope = "systemd-run --scope --quiet --collect -p Delegate=yes".split() if scoped else []
    return [*scope, *COMMANDS[kind], str(loops), str(seconds), allowed_calls()]


@functools.cache
def rate(kind, loops, seconds):
    done = subprocess.run(command(kind, loops, seconds), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *outputs, took_us = done.stdout.split()
    assert set(outputs) == {"42"}, done.stdout[:500]
    return len(outputs) * 1e6 / int(took_us)
