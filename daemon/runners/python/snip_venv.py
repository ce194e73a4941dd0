"""Switches to a workspace's virtual environment. Runs confined, so the project may be hostile."""

import os

EXIT_CANNOT_RUN = 126


def base_directory(venv: str) -> str:
    """The folder of the interpreter that the environment was made from."""
    with open(f"{venv}/pyvenv.cfg", encoding="utf-8-sig", errors="replace") as config:
        for line in config:
            key, _, value = line.partition("=")
            if key.strip().lower() == "home":
                return value.strip()
    return os.path.dirname(os.path.realpath(f"{venv}/bin/python"))


def activate(venv: str) -> str:
    """Sets what bin/activate would, and returns the interpreter; or ends the run, saying why."""
    python, base = f"{venv}/bin/python", base_directory(venv)
    if os.path.isdir(base) and os.access(python, os.X_OK):
        os.environ["VIRTUAL_ENV"] = venv
        os.environ["PATH"] = f"{venv}/bin:{os.environ['PATH']}"
        return python

    target = os.path.realpath(python)
    if os.path.isdir(base) and target.startswith((os.path.realpath(venv) + "/", base + "/")):
        message = f"{python} cannot be run, as {target} is missing or no program: make .venv anew"
    else:
        unseen = os.path.dirname(target) if os.path.isdir(base) else base
        prefix = os.path.dirname(unseen) if os.path.basename(unseen) == "bin" else unseen
        message = (
            f"{venv} needs the interpreter in {unseen}, which a run cannot see: "
            f'add "mounts += {prefix}" to [language python] in the policy'
        )
    import json

    with open("/snip/out/report", "a") as report:
        report.write(f"message {json.dumps(message)}\n")
    os._exit(EXIT_CANNOT_RUN)
