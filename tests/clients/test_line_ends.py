"""A file whose lines end in CR alone is read like a clean one."""

import json

import pytest
from snipctl_support import TROUBLE


@pytest.mark.parametrize("end", ["\r", "", "\r\n"])
@pytest.mark.parametrize("name, lines", [
    ("a.sh", ["#!/bin/sh", "x=6", "echo $((x * 7))"]),
    ("a.lua", ["-- a sum", "print(6 * 7)"]),
    ("a.rb", ["# a sum", "puts 6 * 7"]),
    ("a.sql", ["-- a sum", ".headers off", "select 6 * 7"]),
])  # fmt: skip
def test_a_script_runs(daemon, folder, name, lines, end):
    (folder / name).write_bytes(("\r".join(lines) + end).encode())

    assert daemon.snipctl("exec", folder / name).stdout == "42\n"


def test_a_cr_inside_a_line_is_kept(daemon, folder):
    (folder / "a.sh").write_bytes(b"printf 'a\rb' | wc -c; printf 'a\rb' | wc -l\n")

    assert daemon.snipctl("exec", folder / "a.sh").stdout == "3\n0\n"


def test_such_a_script_after_c_is_refused(daemon):
    done = daemon.snipctl("exec", "--lang", "shell", "-c", "# a sum\recho 42\r")

    assert done.returncode == TROUBLE and "CR" in done.stderr


@pytest.mark.parametrize("end", ["\r", "\r\n", "\n"])
def test_a_batch_runs_and_its_lines_are_counted(daemon, folder, end):
    lines = ['{"code":"echo 1"}', "", "{", '{"code":"echo 2"}']
    (folder / "a.jsonl").write_bytes(end.join(lines).encode())

    done = daemon.snipctl("batch", "--lang", "shell", folder / "a.jsonl")

    first, bad, last = map(json.loads, done.stdout.splitlines())
    assert (first["stdout"], last["stdout"]) == ("1\n", "2\n")
    assert bad["error"]["message"].startswith("line 3:")
