"""The fixed limits in the manuals: each is allowed in full, and one more is refused by name."""

import functools
import json
import subprocess

import pytest
from agents.gateway import SNIP_HTTP, Gateway
from agents.mcp_host import Host
from harness import PATIENCE, SNIPD

KIB, MIB = 1 << 10, 1 << 20
MOST_IN_A_WORD = 127 * KIB - 2


def path(length, start="a"):
    """Of parts that are short enough for any file system."""
    parts, rest = divmod(length - len(start) - 2, 200)
    return start + f"/{'b' * 199}" * parts + "/c" + "c" * rest


def words(total):
    """Arguments that come to `total` bytes, with two for each."""
    whole, rest = divmod(total - 2, 100 * KIB)
    return ["x" * (100 * KIB - 2)] * whole + ["x" * rest]


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), 0)


def names(count):
    return [f"N{n}" for n in range(count)]


PURE = {"language": "javascript", "tier": "pure", "code": "emit(1)"}
LIMITS = {
    "depth": (128, lambda n: {**PURE, "input": nested(n - 1)}, "bad_request", "128 deep"),
    "id": (256, lambda n: {"id": "x" * (n - 2)}, "bad_request", "256 bytes"),
    "number as id": (256, lambda n: {"id": int("9" * n)}, "bad_request", "256 bytes"),
    "session": (63, lambda n: {"session": "s" * n}, "bad_request", "63"),
    "database": (1023, lambda n: {"database": path(n)}, "bad_request", "1024 bytes"),
    "args": (10000, lambda n: {"args": names(n)}, "too_large", "10000 entries"),
    "env": (1000, lambda n: {"env": dict.fromkeys(names(n), "")}, "too_large", "1000 entries"),
    "an argument": (MOST_IN_A_WORD, lambda n: {"args": ["x" * n]}, "too_large", "127 KiB"),
    "a variable": (MOST_IN_A_WORD, lambda n: {"env": {"A": "x" * (n - 2)}}, "too_large", "127 KiB"),
    "all words": (MIB, lambda n: {"args": words(n)}, "too_large", "1 MiB in all"),
    "files": (10000, lambda n: {"files": dict.fromkeys(names(n), "")}, "too_large", "10000"),
    "a file's path": (1024, lambda n: {"files": {path(n): ""}}, "too_large", "1024 bytes"),
    "a file's name": (255, lambda n: {"files": {"x" * n: ""}}, "bad_request", "name too long"),
    "patterns": (1000, lambda n: {"fetch": names(n)}, "too_large", "1000 entries"),
    "a pattern": (1024, lambda n: {"fetch": [path(n)]}, "too_large", "1024 bytes"),
}


@pytest.mark.parametrize("most, fields, code, cause", LIMITS.values(), ids=LIMITS)
def test_a_request_may_reach_each_limit_and_not_pass_it(start, most, fields, code, cause):
    daemon = start("[defaults]\nmax_files = 10000\n[tier pure]\ntimeout = 1min\nmax_timeout = 1min")
    with daemon.connect() as connection:
        past = connection.ask(**{"language": "shell", "code": "", **fields(most + 1)})
        within = connection.ask(**{"language": "shell", "code": "", **fields(most)})

    assert past.error.code == code and cause in past.error.message
    assert within.status == "ok"


@pytest.mark.parametrize(
    "language, code",
    [
        ("shell", 'echo "$#" "${#N999}"'),
        ("lua", "print(#arg .. ' ' .. #os.getenv('N999'))"),
        ("python", "import os, sys; print(len(sys.argv) - 1, len(os.environ['N999']))"),
        ("ruby", "puts [ARGV.size, ENV['N999'].size].join(' ')"),
        ("js", "console.log(process.argv.length - 2, process.env.N999.length)"),
        ("ts", "console.log(process.argv.length - 2, process.env.N999.length)"),
    ],
)
def test_every_runtime_takes_the_most_arguments_and_variables_at_once(daemon, language, code):
    env = {**dict.fromkeys(names(1000), ""), "N999": "x" * (MOST_IN_A_WORD - len("N999="))}
    result = daemon.run(language, code, args=["x" * 89] * 10000, env=env)

    assert result.stdout == f"10000 {len(env['N999'])}\n"


def test_a_line_holds_64_mib(daemon):
    start, end = b'{"id":1,"language":"shell","code":"wc -c","stdin":"', b'"}'
    room = 64 * MIB - len(start + end)
    with daemon.connect() as connection:
        connection.send_raw(start + b"x" * (room + 1) + end + b"\n")
        assert "64 MiB" in connection.read().error.message
        connection.send_raw(start + b"x" * room + end + b"\n")
        assert connection.read().stdout == f"{room}\n"


def test_a_name_holds_63_bytes(start):
    daemon = start(f"[language shell]\naliases += {'x' * 63}")

    assert daemon.run("x" * 63, "").status == "ok"
    assert "1 to 63 bytes" in daemon.run("x" * 64, "").error.message


def test_a_workspaces_path_holds_1023_bytes(daemon, folder):
    longest = folder / path(1023, str(folder))
    longest.mkdir(parents=True)
    error = daemon.shell("", workspace=f"{longest}x").error

    assert error.code == "too_large" and "1023 bytes" in error.message
    assert daemon.shell("pwd", workspace=str(longest)).stdout == f"{longest}\n"


def test_a_file_whose_path_is_too_long_to_fetch_is_counted_as_left_out(daemon):
    result = daemon.shell(f": >{path(1024)}x", files={path(1024): ""}, fetch=["**"])

    assert (list(result.files), result.truncated) == ([path(1024)], {"files": 1})


def test_a_result_lists_16_denials_and_status_64(start):
    """The run makes calls that are harmless, and that this policy alone denies."""
    calls = "getpgid getsid getpriority sched_getscheduler sched_getparam sched_rr_get_interval"
    calls += " sched_get_priority_max sched_get_priority_min getitimer getrusage times getresuid"
    calls += " getresgid getgroups fsync fdatasync flock"
    daemon = start(f"[seccomp ordinary]\ndeny += {calls}")
    code = """import ctypes, sys
number = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name
for name in sys.argv[1:]:
    ctypes.CDLL(None).syscall(number(name.encode()), 0, 0, 0)"""

    for count in (16, 17):
        assert len(daemon.python(code, args=calls.split()[:count]).denials) == 16
    for moved in range(1, 6):  # on another line, the same denial is a new one
        daemon.reload("\n" * moved + f"[seccomp ordinary]\ndeny += {calls}")
        daemon.python(code, args=calls.split())
    assert len(daemon.ask(op="status").denials) == 64


def test_with_256_lost_sessions_a_new_one_displaces_the_oldest(start):
    daemon = start()
    daemon.process.terminate()
    daemon.process.wait(PATIENCE)
    ledger = daemon.socket.with_name(f"{daemon.socket.name}.sessions")
    ledger.write_text("".join(f"0 {name}\n" for name in names(256)))
    daemon.start()

    assert len(daemon.ask(op="session_list").sessions) == 256
    assert daemon.shell("kill -KILL $$", session="one-more").session_state == "lost"
    assert daemon.shell("", session="N0").session_state == "new"
    assert daemon.shell("", session="N1").session_state == "lost"


@pytest.mark.parametrize("language", ["javascript", "lua"])
def test_a_pure_runs_message_is_cut_after_2000_bytes(start, language):
    daemon = start("[tier pure]\ntimeout = 1min\nmax_timeout = 1min")
    text = "x" * (2000 - len("line 1: fail: "))
    whole, cut = (
        daemon.run(language, "fail(input)", tier="pure", input=given).message
        for given in (text, text + "x")
    )

    assert (len(whole), cut) == (2000, whole + " [cut]")


def check(folder, policy):
    (folder / "50-test.conf").write_text(policy)
    command = [SNIPD, "--check", "--policy-dir", folder]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)


def test_a_policy_line_holds_4096_bytes(folder):
    line = "env += A=".ljust(4096, "x")

    assert check(folder, f"[defaults]\n{line}\n").returncode == 0
    assert "longer than 4096" in check(folder, f"[defaults]\n{line}x\n").stderr


@pytest.mark.parametrize(
    "most, past, cause",
    [(64, 65, "at most 64 tokens"), (64 * KIB, 64 * KIB + 1, "at most 64 KiB")],
)
def test_a_token_file_holds_64_tokens_and_64_kib(daemon, folder, most, past, cause):
    def tokens(size):
        lines = "".join(f"{n:016}\n" for n in range(size if size < KIB else 1))
        return lines.ljust(size, "#").encode()

    (folder / "tokens").write_bytes(tokens(past))
    command = [SNIP_HTTP, "--listen", "127.0.0.1:0", "--token-file", folder / "tokens"]
    done = subprocess.run(command, capture_output=True, text=True, env=daemon.env, timeout=PATIENCE)

    assert done.returncode == 1 and cause in done.stderr
    with Gateway(daemon, tokens=tokens(most)) as gateway:
        assert gateway.get("/v1/ping", {"Authorization": f"Bearer {0:016}"})[0] == 200


@pytest.mark.parametrize(
    "most, fields, cause",
    [
        (64, lambda n: dict.fromkeys(names(n - 2)), "at most 64 fields"),
        (1000, lambda n: {"fetch_files": names(n)}, "at most 1000 paths"),
    ],
)
def test_the_gateway_bounds_fields_and_paths(daemon, most, fields, cause):
    with Gateway(daemon) as gateway:
        status, past = gateway.run_code("shell", "", **fields(most + 1))
        assert status == 422 and cause in json.dumps(past)
        assert gateway.run_code("shell", "", **fields(most))[1].status == "Success"


def test_a_session_name_over_mcp_holds_40_characters(daemon):
    with Host(daemon) as mcp:
        for wrong in ("s" * 41, "my data", "é", 7):
            assert "at most 40 letters, digits" in mcp.call("shell", "", session=wrong).text
        assert mcp.call("shell", "", session="s" * 40).data.status == "ok"
