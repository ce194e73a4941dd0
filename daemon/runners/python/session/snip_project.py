"""Moves a session to its project's interpreter, and keeps PATH leading there. Runs confined."""

import os
import sys

import snip_runner

# What snip-python goes by.
DECIDING = ("PATH", "VIRTUAL_ENV", "SNIP_WORKSPACE", "SNIP_MOUNTS")

opening: "list[str]" = []
searched: "list[str]" = []
prefix = os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX")


def move(assignments: "list[str]", data: bytes, channel: int) -> None:
    """Hands over the first job, `data`. Returns only if there is no other interpreter."""
    pairs = (assignment.partition("=") for assignment in assignments)
    deciding = {os.fsencode(n): os.fsencode(value) for n, _, value in pairs if n in DECIDING}
    variables = {**os.environb, **deciding}
    if not snip_runner.may_have_own_python(variables):
        return
    # Builds for older systems, such as conda's, have no os.memfd_create().
    with open(os.open("/tmp", os.O_TMPFILE | os.O_RDWR, 0o600), "w+b") as handover:
        handover.write(data)
        handover.seek(0)
        os.set_inheritable(handover.fileno(), True)
        os.set_inheritable(channel, True)
        os.environb.update(deciding)
        snip_runner.become_projects(f"{os.path.dirname(__file__)}/serve.py", str(handover.fileno()))


def settle(assignments: "list[str]") -> None:
    """Given the first job's, once it has been handed over."""
    opening.extend(each for each in assignments if each.partition("=")[0] in DECIDING[:2])


def adjust(assignments: "list[str]") -> "list[str]":
    """A project's client sends the same PATH with every call, which must not undo the snippet's."""
    is_active = prefix and prefix.endswith("/.venv")
    return [
        f"PATH={prefix}/bin:{each[5:]}" if is_active and each.startswith("PATH=") else each
        for each in assignments
        if each not in opening
    ]


def search(python_path: str) -> None:
    """Puts a call's PYTHONPATH after the working directory, in place of the previous call's."""
    for folder in searched:
        if folder in sys.path:
            sys.path.remove(folder)
    searched[:] = [os.path.abspath(folder) for folder in python_path.split(":") if python_path]
    sys.path[1:1] = searched
