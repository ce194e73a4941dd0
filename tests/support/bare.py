"""Runs a snippet with the plain interpreter and no sandbox, to compare a run with."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import PATIENCE, RUN_PATH

INTERPRETERS = {
    "python": ("python3", "py"),
    "javascript": ("node", "js"),
    "typescript": ("bun", "ts"),
    "ruby": ("ruby", "rb"),
    "shell": ("bash", "sh"),
    "lua": ("lua5.4", "lua"),
}


def outcome(result):
    """The part of a result that a plain interpreter has too."""
    return {name: result[name] for name in ("exit_code", "stdout", "stderr")}


def run_bare(language, code, stdin="", args=(), env=None):
    """Paths in the output are spelled as they are inside a sandbox."""
    program, extension = INTERPRETERS[language]
    with tempfile.TemporaryDirectory(prefix="snipd-test-") as top:
        for name in "code", "files", "home":
            os.mkdir(f"{top}/{name}")
        file = Path(f"{top}/code/main.{extension}")
        file.write_text(code)
        done = subprocess.run(
            [shutil.which(program, path=RUN_PATH), file, *args],
            input=stdin.encode(),
            cwd=f"{top}/files",
            env={"PATH": RUN_PATH, "HOME": f"{top}/home", "LANG": "C.UTF-8", **(env or {})},
            capture_output=True,
            timeout=PATIENCE,
        )
    return {
        "exit_code": done.returncode if done.returncode >= 0 else 128 - done.returncode,
        "stdout": done.stdout.decode(errors="replace").replace(top, "/snip"),
        "stderr": done.stderr.decode(errors="replace").replace(top, "/snip"),
    }


def assert_as_bare(daemon, language, code, **fields):
    """Returns the outcome, which the plain interpreter had too."""
    result = daemon.run(language, code, **fields)
    expected = run_bare(language, code, **fields)
    assert any(expected.values()), "the snippet shows nothing"
    if result.status == "signal":
        result["stderr"] = result.stderr.replace(result.get("message", "\0") + "\n", "")
    assert outcome(result) == expected, f"\ninside:  {outcome(result)}\noutside: {expected}"
    assert "denials" not in result, result.denials
    return expected
