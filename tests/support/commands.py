"""Runs the system's own commands, for the tests of installation."""

import subprocess

from harness import PATIENCE


def call(*command, check=True, timeout=PATIENCE, **options):
    """Runs `command` to its end with no input. It must succeed, unless `check` is false."""
    done = subprocess.run(
        command, capture_output=True, text=True, input="", timeout=timeout, **options
    )
    assert done.returncode == 0 or not check, f"{command}:\n{done.stdout}{done.stderr}"
    return done
