"""After a failed run, snipctl says what would help, and offers only what the caller has."""

import re
import socket
import sqlite3

import pytest
from snipctl_support import result, scripted

NETWORK = "import socket; socket.getaddrinfo('no address', 80, flags=socket.AI_NUMERICHOST)"


def advice(daemon, code, *flags, language="shell"):
    done = daemon.snipctl("exec", "--lang", language, "-c", code, *flags)
    return re.findall(r"^snipctl: (.*)", done.stderr, re.M)


def test_a_limit_names_its_rule_and_how_much_more_may_be_asked(start):
    daemon = start("[tier read-only]\ntimeout = 200ms\nmax_timeout = 45s\n")

    for flags in [], ["--no-stream"]:
        done = daemon.snipctl("exec", "--lang", "shell", "-c", "sleep 30", *flags)

        assert done.stderr == (
            f"snipctl: timed out after 200 ms and was killed ({daemon.policy_file}:2): "
            "ask for more with --timeout, up to 45 s\n"
        )


def test_block_tells_a_timeout_once(daemon):
    flags = ["--tier", "read-only", "--timeout", "50ms", "--yes"]

    told = daemon.snipctl("block", *flags, input="```sh\nsleep 30\n```\n").stdout

    assert told.count("timed out after 50 ms") == told.count("up to") == 1


def test_a_line_that_only_looks_like_a_verdict_is_printed(daemon):
    done = daemon.snipctl("exec", "-l", "sh", "-c", "echo 'snipd: timed out at noon' >&2; exit 1")

    assert done.stderr == "snipd: timed out at noon\n"


def test_memory_can_be_asked_for_too(daemon):
    (line,) = advice(daemon, "head -c 100M /dev/zero | tail -n 1", "--memory", "32M")

    assert line.endswith("ask for more with --memory, up to 2 GiB")


def test_a_cpu_limit_that_the_caller_set_is_the_callers_to_raise(daemon):
    (line,) = advice(daemon, "while :; do :; done", "--cpu-limit", "50ms")

    assert line.endswith("raise or leave out --cpu-limit")


@pytest.mark.parametrize(
    "tiers, remedy",
    [
        ("read-only workspace-write", "try --tier workspace-write"),
        ("read-only", "ask the administrator to raise max_timeout"),
    ],
)
def test_at_the_ceiling_it_offers_a_tier_only_if_the_caller_holds_it(start, tiers, remedy):
    daemon = start(
        f"[tier read-only]\ntimeout = 200ms\nmax_timeout = 200ms\n[user root]\ntiers = {tiers}\n"
    )

    (line,) = advice(daemon, "sleep 30")

    assert line.endswith(remedy)


def test_a_limit_that_no_request_can_raise_points_to_the_administrator(start):
    daemon = start("[tier read-only]\nscratch = 4M\n")

    assert advice(daemon, "head -c 8M /dev/zero > big") == [
        f"limit on scratch space reached ({daemon.policy_file}:2): write less, or ask the "
        "administrator to raise scratch"
    ]


def test_space_that_ran_out_and_was_freed_gets_a_hint(start):
    daemon = start("[tier read-only]\nscratch = 4M\n")

    (line,) = advice(daemon, "head -c 8M /dev/zero > big; rm big; exit 1")

    assert line.startswith("hint:") and line.endswith("raise scratch")


def test_a_blocked_call_is_explained_only_if_the_run_fails(start):
    daemon = start("[seccomp local]\ndeny = sync\n[tier read-only]\nseccomp += local\n")

    (line,) = advice(daemon, "sync; exit 1")

    assert line.startswith(f"system call sync blocked ({daemon.policy_file}:2)")
    assert "administrator" in line and advice(daemon, "sync") == []


def test_a_write_to_a_read_only_workspace_gets_a_hint(daemon, folder):
    (line,) = advice(daemon, "touch a", "--workspace", folder)

    assert line.startswith("hint:") and line.endswith("try --tier workspace-write")


def test_a_write_elsewhere_is_pointed_to_scratch(daemon):
    (line,) = advice(daemon, "touch /usr/a")

    assert line.startswith("hint:") and "$SNIP_FILES" in line


def test_a_failed_lookup_gets_a_hint_on_the_network(daemon):
    (line,) = advice(daemon, NETWORK, language="python")

    assert line.startswith("hint: it seems to have tried the network") and "allow_hosts" in line


def test_a_lookup_past_the_proxy_gets_a_hint(start):
    daemon = start("[tier network]\nallow_hosts = a.example:443\n[user root]\ntiers += network\n")

    (line,) = advice(daemon, NETWORK, "--tier", "network", language="python")

    assert line.startswith("hint:") and line.endswith("the proxy in $https_proxy")


def test_a_host_that_the_proxy_refuses_is_named_with_its_rule(start):
    code = """import http.client, os, sys
proxy = http.client.HTTPConnection(os.environ["http_proxy"].split("/")[2])
proxy.set_tunnel(sys.argv[1])
proxy.connect()"""
    loopback = ("127.0.0.1", 0)
    with socket.create_server(loopback) as one, socket.create_server(loopback) as two:
        listed, other = (f"127.0.0.1:{server.getsockname()[1]}" for server in (one, two))
        daemon = start(f"[tier network]\nallow_hosts = {listed}\n[user root]\ntiers += network\n")

        assert advice(daemon, code, "-t", "network", "--", listed, language="python") == []
        (line,) = advice(daemon, code, "-t", "network", "--", other, language="python")

    assert line.startswith(f"host {other} refused ({daemon.policy_file}:2): ask the administrator")


@pytest.mark.parametrize(
    "host, remedy",
    [
        ("api.example.com:443", "try --tier network"),
        ("a.example.org:443", "try --tier network"),
        ("example.org:443", "ask the administrator to add it to allow_hosts"),
    ],
)
def test_a_refused_host_is_pointed_to_a_tier_that_lists_it(folder, host, remedy):
    info = {
        "languages": [{"name": "shell", "tiers": ["intranet", "network"]}],
        "tiers": [{"name": "network", "allow_hosts": ["api.example.com:443", "*.example.org:443"]}],
    }
    denial = {"kind": "host", "what": host, "rule": "a.conf:3"}
    failure = result(language="shell", tier="intranet", exit_code=1, denials=[denial])

    with scripted(folder, lambda asked: [info if "op" in asked else failure]) as endpoint:
        assert advice(endpoint, ":", "-n") == [f"host {host} refused (a.conf:3): {remedy}"]


@pytest.mark.parametrize(
    "writable, remedy", [("yes", "try --tier workspace-write"), ("no", "let you write to it")]
)
def test_a_write_to_a_read_only_database_gets_a_hint(start, folder, writable, remedy):
    sqlite3.connect(folder / "a.db").execute("create table t (a)").connection.close()
    daemon = start(f"[database a]\nengine = sqlite\npath = {folder}/a.db\nwritable = {writable}\n")

    (line,) = advice(daemon, "insert into t values (1)", "--database", "a", language="sql")

    assert line.startswith("hint:") and line.endswith(remedy)


@pytest.mark.parametrize(
    "language, code", [("js", "require('fs')"), ("js", "import 'fs'"), ("lua", "io.open('a')")]
)
def test_pure_code_that_reaches_for_the_system_gets_a_hint(daemon, language, code):
    (line,) = advice(daemon, code, "--tier", "pure", language=language)

    assert line.startswith("hint:") and line.endswith("try --tier read-only")


@pytest.mark.parametrize("language", ["js", "lua"])
def test_emit_outside_the_pure_tier_gets_a_hint(daemon, language):
    (line,) = advice(daemon, "emit(1)", language=language)

    assert line.startswith("hint:") and "read-only has no emit" in line


@pytest.mark.parametrize(
    "language, code",
    [
        ("shell", "ls nothing"),
        ("python", "import nothing"),
        ("python", "open('nothing')"),
        ("js", "require('nothing')"),
        ("js", "numberOfSteps + 1"),
        ("ruby", "File.read('nothing')"),
    ],
)
def test_an_ordinary_failure_gets_no_advice(daemon, language, code):
    assert advice(daemon, code, language=language) == []
