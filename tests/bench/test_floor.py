"""The floor of the benchmarks runs its program, and leaves no cgroup."""

import os
import subprocess

import floor
import host
import pytest

FIRST_NUMBER = 1000000


@pytest.mark.parametrize("kind", floor.COMMANDS)
def test_the_floor_gives_a_rate(kind):
    assert floor.rate(kind, 2, 0.1) > 0


def test_a_floor_that_is_stopped_removes_its_cgroups_and_fails():
    with subprocess.Popen(floor.command("tiny", 2, host.LONG), stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"42\n"
        name = f"snipd.{FIRST_NUMBER + process.pid}"
        # On v2 it has a scope, in which it has moved itself down.
        groups = [
            place / name
            for own in host.cgroups_of(process.pid).values()
            for place in (own, *own.parents)
            if (place / name).exists()
        ]
        process.terminate()
        process.communicate()

    assert len(groups) == len(host.cgroups_of(os.getpid()))
    assert process.returncode == 1 and not any(group.exists() for group in groups)
