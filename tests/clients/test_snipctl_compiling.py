"""Compiled languages and cases in `exec`, `batch`, `block`, the listings and MCP."""

import json
import re

import pytest
from agents.mcp_host import Host
from harness import Daemon
from snipctl_support import TROUBLE

GOOD = '#include <stdio.h>\nint main(void) { puts("42"); }\n'
BAD = "#error getaddrinfo\n"
# Its compiler runs the code, which can so spend time or memory at will.
SCRIPTED = """[language scripted]
compile = bash {file}
command = {program}
extensions = scripted
watch = /etc/alternatives
compile_memory = 32M
"""


@pytest.fixture(scope="module")
def compiler():
    started = Daemon(SCRIPTED)
    yield started
    started.stop()


@pytest.mark.parametrize("flags", [[], ["--no-stream"]])
def test_exec_shows_a_compile_error_once(daemon, flags):
    done = daemon.snipctl("exec", "-l", "c", "-c", BAD, "--fetch", "a", *flags)

    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.count("error: #error getaddrinfo") == 1
    assert re.findall("snipctl: (.*)", done.stderr) == [
        "the program did not compile, so nothing ran"
    ]


def test_a_compilers_limits_get_advice_of_their_own(compiler):
    slow = compiler.snipctl("exec", "-l", "scripted", "-c", "sleep 99", "--compile-timeout", "50ms")
    large = compiler.snipctl("exec", "-l", "scripted", "-c", "head -c 200M /dev/zero | tail")

    assert slow.returncode == 124 and "--timeout" not in slow.stderr
    assert slow.stderr.count("ask for more with --compile-timeout, up to 1 min") == 1
    assert "raise compile_memory" in large.stderr and "--memory" not in large.stderr


def test_buffered_output_comes_after_what_is_written_directly(daemon):
    run = ["exec", "-l", "python", "-c", "import os; print(1); os.write(1, b'2\\n')"]

    assert daemon.snipctl(*run).stdout == "1\n2\n"
    assert daemon.snipctl(*run, "--buffered").stdout == "2\n1\n"


def test_batch_counts_compile_errors_cases_and_failed_checkers(daemon):
    cases = [{"stdin": "a", "expected": answer} for answer in "aab"]
    echo = {"language": "sh", "code": "cat", "cases": cases}
    lines = [{"code": GOOD}, {"code": BAD}, echo]
    broken = {**echo, "checker": {"language": "sh", "code": "exit 3"}}

    done = daemon.snipctl("batch", "-l", "c", input="\n".join(map(json.dumps, lines)))
    unjudged = daemon.snipctl("batch", input=json.dumps(broken))

    statuses = [json.loads(line)["status"] for line in done.stdout.splitlines()]
    assert (done.returncode, statuses) == (0, ["ok", "compile_error", "error"])
    assert "3 done: 1 ok, 2 failed (1 did not compile), 0 refused, in" in done.stderr
    assert done.stderr.endswith("; 2 of 3 cases passed\n")
    assert unjudged.returncode == TROUBLE
    assert "0 failed, 0 refused, 1 whose checker failed" in unjudged.stderr


def test_batch_reads_a_reply_in_which_every_case_filled_its_share(daemon):
    """Each byte that is not text takes six in JSON, or three and a base64 twin."""
    flood = "head -c 900K /dev/zero | tee /dev/stderr; printf '\\377'"
    line = {"language": "sh", "code": flood, "cases": [{}] * 8}

    done = daemon.snipctl("batch", input=json.dumps(line))

    assert len(done.stdout) > 32 << 20 and json.loads(done.stdout)["passed"] == 8


@pytest.mark.parametrize(
    "tag, language",
    [("c", "c"), ("C++", "cpp"), ("cpp", "cpp"), ("go", "go"), ("rust", "rust"), ("rs", "rust"),
     ("java", "java"), ("perl", "perl"), ("pl", "perl"), ("php", "php"), ("R", "r")],
)  # fmt: skip
def test_block_knows_each_fence(daemon, tag, language):
    reply = f"```{tag}\n<?php )\n```\n"

    done = daemon.snipctl("block", "-y", "-t", "read-only", input=reply)

    outcome = "ran in the sandbox" if language in ("perl", "php", "r") else "did not compile"
    assert done.returncode == 1 and done.stdout.startswith(f"The {language} block {outcome}.")


def test_the_listings_say_what_is_compiled(daemon):
    listing = daemon.snipctl("languages").stdout.splitlines()
    prompt = daemon.snipctl("prompt", "-t", "read-only").stdout

    compiled = {line.split()[0] for line in listing if line.endswith(" compiled")}
    assert compiled == {"c", "cpp", "go", "java", "rust"}
    assert set(re.findall(r"`(\w+)` \(compiled", prompt)) == compiled


def test_a_model_is_shown_a_compile_error_once(daemon):
    with Host(daemon) as host:
        good, bad = host.call("c", GOOD), host.call("c", BAD)
        description = host.tools()["repl"].description

    assert good.text == "exit code 0 (ok)\n<stdout>\n42\n</stdout>"
    assert bad.isError and bad.text.startswith("exit code 1 (compile_error)\n<stderr>")
    assert bad.text.count("error: #error") == 1 and "advice" not in bad.data
    assert "cpp" in description and len(description) < 800


def test_a_model_is_not_told_to_set_a_limit_that_it_cannot(start):
    with Host(start(SCRIPTED + "compile_timeout = 50ms\n")) as host:
        advice = host.call("scripted", "sleep 99").data.advice

    assert advice.endswith("ask the administrator to raise compile_timeout\n")
