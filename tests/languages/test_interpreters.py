"""Which interpreter a run gets, and what a runner says of one that it cannot work with."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import RUN_PATH
from sql_servers import tool


def program(name):
    return Path(shutil.which(name, path=RUN_PATH))


def version_of(path):
    return re.search(r"\d+(\.\d+)+", subprocess.check_output([path, "--version"], text=True))[0]


def altered_copy(path, folder, old, new):
    """The real program, with one name in it changed."""
    data = Path(path).read_bytes()
    assert old in data and len(old) == len(new)
    copy = folder / Path(path).name
    copy.write_bytes(data.replace(old, new))
    copy.chmod(0o755)
    return copy


def refusal(daemon, language, **fields):
    error = daemon.run(language, "", **fields).error
    assert "exit code 126 before it was ready" in error.message, error
    return error.message


@pytest.mark.parametrize("fields", [{}, {"session": "version"}], ids=["alone", "session"])
@pytest.mark.parametrize(
    "language, name, code",
    [
        ("python", "python3", "import platform; print(platform.python_version())"),
        ("javascript", "node", "console.log(process.versions.node)"),
        ("sqlite", "sqlite3", "SELECT sqlite_version()"),
    ],
    ids=["python", "javascript", "sqlite"],
)
def test_a_run_gets_the_first_interpreter_on_the_path(start, language, name, code, fields):
    assert start().run(language, code, **fields).stdout.split()[-1] == version_of(program(name))


def test_a_bash_that_lacks_a_private_part_is_named(start, folder):
    bash = altered_copy(program("bash"), folder, b"\0run_exit_trap\0", b"\0run_last_trap\0")
    daemon = start(f"[language shell]\nmounts += {folder}\npath = {folder}\n")

    message = refusal(daemon, "shell", session="s")

    assert f"bash {version_of(bash)}" in message
    assert "is not supported: it lacks run_exit_trap" in message
    assert daemon.shell("echo alone").stdout == "alone\n"


def test_a_bash_of_another_major_version_is_named(start, folder):
    release = version_of(program("bash")).rpartition(".")[0].encode()
    altered_copy(program("bash"), folder, b"\0" + release + b"\0", b"\x006" + release[1:] + b"\0")
    daemon = start(f"[language shell]\nmounts += {folder}\npath = {folder}\n")

    assert re.search(r"bash 6\.\S+ is not supported", refusal(daemon, "shell", session="s"))


@pytest.mark.parametrize("fields", [{}, {"session": "s"}], ids=["alone", "session"])
def test_a_sqlite_shell_that_prepares_in_another_way_is_named(start, folder, fields):
    shell = altered_copy("/usr/bin/sqlite3", folder, b"sqlite3_prepare_v2", b"sqlite3_prepare_v3")
    daemon = start(f"[language sqlite]\nmounts += {folder}\npath = {folder}\n")

    message = refusal(daemon, "sqlite", **fields)

    assert f"sqlite3 {version_of(shell)} is not supported" in message
    assert "sqlite3_prepare_v2" in message


@pytest.mark.parametrize("language, name", [("sqlite", "sqlite3"), ("postgres", "psql")])
def test_a_shell_with_its_engine_built_in_is_named(start, folder, language, name):
    source = '#include <stdio.h>\nint main(void) { puts("3.99.1 2030-01-01"); }'
    subprocess.run(["cc", "-xc", "-o", folder / name, "-"], input=source, text=True, check=True)
    daemon = start(f"[language {language}]\nmounts += {folder}\npath = {folder}\n")

    assert f"{name} 3.99.1 is not supported" in refusal(daemon, language)


def test_a_psql_that_sends_queries_in_another_way_is_named(start, folder):
    psql = altered_copy(tool("psql"), folder, b"PQsendQuery\0", b"PQgetCancel\0")
    daemon = start(f"[language postgres]\nmounts += {folder}\npath = {folder}\n")

    message = refusal(daemon, "postgres")

    assert f"psql {version_of(psql)} is not supported" in message and "PQsendQuery" in message


HIDE = "const M = require('module'), load = M._load; M._load = (name, ...rest) => "


@pytest.mark.parametrize(
    "fields, removal, part",
    [
        ({}, "process.stdout._handle.setBlocking = undefined", "setBlocking"),
        ({"session": "s"}, HIDE + "/acorn/.test(name) ? {} : load(name, ...rest)", "acorn"),
        ({"session": "s"}, HIDE + "load(name.replace('test/', 'gone/'), ...rest)", "async_wrap"),
    ],
    ids=["pipes", "parser", "bindings"],
)
def test_a_node_that_lacks_a_private_part_is_named(start, folder, fields, removal, part):
    (folder / "remove.js").write_text(removal)
    options = f"NODE_OPTIONS=--require={folder}/remove.js"
    daemon = start(f"[language javascript]\nmounts += {folder}\nenv += {options}\n")

    message = refusal(daemon, "javascript", **fields)

    assert f"node {version_of(program('node'))} is not supported" in message and part in message


def test_a_bun_that_cannot_wait_beneath_a_script_is_named(start, folder):
    (folder / "remove.js").write_text("require('bun:test').expect = () => ({resolves: {toBe(){}}})")
    options = f"BUN_OPTIONS=--preload={folder}/remove.js"
    daemon = start(f"[language typescript]\nmounts += {folder}\nenv += {options}\n")

    message = refusal(daemon, "typescript", session="s")

    assert f"bun {version_of(program('bun'))} is not supported: it lacks an expect()" in message
