"""`snipctl mcp`: its tools, and what a model is shown."""

import base64

import pytest
from agents.common import LONG_POLICY, NO_ACCESS, PLOT, PNG, killed, wait_running
from agents.mcp_host import Host
from harness import wait_until


@pytest.fixture
def host(daemon):
    with Host(daemon) as started:
        yield started


def test_text_keeps_exit_code_stdout_and_stderr_apart(host):
    result = host.call("shell", "cat; echo oops >&2; exit 3", stdin="héllo\n")

    assert result.text == (
        "exit code 3 (error)\n<stdout>\nhéllo\n</stdout>\n<stderr>\noops\n</stderr>"
    )
    assert result.isError and result.data.pop("duration_ms") > result.data.pop("cpu_wait_ms", 0)
    assert result.data.pop("run") > 0
    assert result.data == {
        "status": "error", "exit_code": 3, "stdout": "héllo\n", "stderr": "oops\n",
    }  # fmt: skip


def test_the_default_tool_is_read_only_and_says_so(host):
    tools = host.tools()

    assert list(tools) == ["repl", "read_output"]
    assert tools["repl"].annotations == {
        "readOnlyHint": True, "destructiveHint": False,
        "idempotentHint": True, "openWorldHint": False,
    }  # fmt: skip
    assert list(tools["repl"].inputSchema["properties"]) == [
        "language", "code", "timeout_ms", "memory_mb", "stdin", "database", "format", "session",
        "close_session", "checkpoint", "restore", "background",
    ]  # fmt: skip


def test_only_repl_write_can_write(daemon, folder):
    (folder / "old").write_text("kept")
    with Host(daemon, "--tier", "workspace-write", "--workspace", folder) as host:
        tools = host.tools()
        reading = host.call("shell", "cat old; touch denied")
        writing = host.call("shell", "touch made", tool="repl_write")

    hints = {name: tool.annotations["readOnlyHint"] for name, tool in tools.items()}
    assert hints == {"repl": True, "repl_write": False, "read_output": True}
    assert f"{folder}, which is read-only" in tools["repl"].description
    assert reading.data.stdout == "kept" and "hint:" in reading.data.advice
    assert reading.data.advice.strip().endswith("use the tool repl_write")
    assert not writing.isError
    assert sorted(path.name for path in folder.iterdir()) == ["made", "old"]


def test_repl_stays_read_only_when_its_tier_gains_the_right_to_write(start, folder):
    policy = "[defaults]\ntiers += mine\n[user root]\ntiers += mine\n[tier mine]\nworkspace = "
    daemon = start(policy + "ro\n")
    with Host(daemon, "--tier", "mine", "--workspace", folder) as host:
        assert list(host.tools()) == ["repl", "read_output"]
        daemon.reload(policy + "rw\n")

        assert list(host.tools()) == ["repl", "repl_write", "read_output"]
        assert "Read-only file system" in host.call("shell", "touch file").data.stderr
        assert not host.call("shell", "touch file", tool="repl_write").isError


@pytest.mark.parametrize("argument", [
    {"tier": "workspace-write"}, {"workspace": "/var/tmp"}, {"op": "info"}, {"env": {}},
    {"timeout": 5}, {"timeoutMs": 5}, {"timout_ms": 5}, {"lang": "c"}, {"sesion": "s"},
])  # fmt: skip
def test_the_model_cannot_set_what_the_tool_does_not_offer(host, argument):
    result = host.call("python", "print(1)", **argument)

    assert result.isError and result.data.error.code == "bad_request"
    assert f"no argument '{next(iter(argument))}'; repl takes: language code" in result.text


@pytest.mark.parametrize("untidy", [
    {"database": "", "stdin": "", "session": "", "close_session": "", "timeout_ms": None},
    {"timeout_ms": 0, "memory_mb": "", "session": 0, "input": "", "fetch": [], "checkpoint": ""},
    {"timeout_ms": "25000", "memory_mb": "0", "background": "false", "format": "csv"},
    {"format": "json", "background": False, "recover": "", "input": {}},
    {"toolCallId": "c1", "sessionId": "s1", "action": "sendMessage", "_meta": {}},
    {"code": "```python\nprint(1)\n```"},
    {"code": "\n~~~~\r\nprint(len('''\r\n```''') // 4)\r\n~~~~ \r\n"},
])  # fmt: skip
def test_untidy_arguments_run_where_the_meaning_is_plain(host, untidy):
    result = host.call(**{"language": "python", "code": "print(1)", **untidy})

    assert result.text == "exit code 0 (ok)\n<stdout>\n1\n</stdout>"


@pytest.mark.parametrize("code", [
    "```\nprint(1)\n", "```\nprint(1)\n```\n```\nprint(2)\n```", "```\nprint(1)\n```\nDone.",
])  # fmt: skip
def test_code_that_is_not_one_whole_block_is_left_as_it_is(host, code):
    result = host.call("python", code).data

    assert result.stdout == "" and "SyntaxError" in result.stderr


def test_a_number_as_text_counts_and_a_strange_argument_is_mentioned(host):
    result = host.call("shell", "sleep 100", timeout_ms="50", reason="to see")

    assert result.data.status == "timeout" and "'reason', so it was ignored" in result.data.note


def test_input_that_holds_json_stays_a_string_and_the_result_says_so(daemon):
    with Host(daemon, "--tier", "pure") as host:
        results = [host.call("js", "emit(input)", input=each) for each in ("[1]", "hi", "", 0)]

    assert [result.data.value for result in results] == ["[1]", "hi", "", 0]
    assert ["as a string" in result.text for result in results] == [True, False, False, False]


def test_errors_name_a_session_as_the_model_did(host):
    host.call("shell", "x=1", session="mine")

    result = host.call("python", "1", session="mine")

    assert result.text.startswith("session 'mine' was opened with")
    assert "close it with close_session" in result.text


def test_the_pure_tier_takes_input_and_gives_a_value(daemon, folder):
    with Host(daemon, "--tier", "pure", "--workspace", folder) as host:
        tool = host.tools()["repl"]
        result = host.call("lua", "emit(input.n + 1)", input={"n": 2**62})
        long = host.call("javascript", "emit(input.repeat(50000) + input)", input="x")

    properties = tool.inputSchema["properties"]
    assert list(properties) == ["language", "code", "timeout_ms", "input"]
    assert sorted(properties["language"]["enum"]) == ["javascript", "lua"]
    assert "emit(value)" in tool.description and str(folder) not in tool.description
    assert result.data.value == 2**62 + 1 and f"<value>\n{2**62 + 1}\n</value>" in result.text
    assert "value" not in long.data and long.data.truncated == {"value": 50003}
    assert long.data.value_cut.startswith('"xxx') and "part value" in long.data.value_cut


def test_the_description_follows_policy(start):
    daemon = start("[user root]\nlanguages = python\n")
    with Host(daemon) as host:
        before = host.tools()["repl"]
        daemon.reload("[user root]\nlanguages = lua\n[tier read-only]\nmax_timeout = 77min\n")
        after = host.tools()["repl"]

    assert before.inputSchema["properties"]["language"]["enum"] == ["python"]
    assert after.inputSchema["properties"]["language"]["enum"] == ["lua"]
    assert after.inputSchema["properties"]["timeout_ms"]["maximum"] == 77 * 60000
    assert "Languages: python\n" in before.description and "Languages: lua\n" in after.description


def test_the_description_states_the_ceilings_and_stays_short(start, folder):
    daemon = start(stretched=False)
    mounts = [folder / (letter * 200) for letter in "abcdefghijkl"]
    for mount in mounts:
        mount.mkdir()
    for tier in "pure", "draft", "workspace-write", "read-only":
        with Host(daemon, "--tier", tier, "--workspace", folder) as host:
            tools = host.tools()
        assert max(len(tool.description) for tool in tools.values()) <= 1024
    with Host(daemon, *(f"--mount={mount}" for mount in mounts)) as host:
        long = host.tools()["repl"].description

    ceilings = "10000 ms (timeout_ms, at most 60000) and 512 MiB (memory_mb, at most 2048)"
    assert ceilings in tools["repl"].description and ceilings in long
    assert len(long) <= 2048 and long.endswith(", ...")


@pytest.mark.parametrize("tier", ["nonesuch", "network", "Draft"])
def test_a_wrong_tier_fails_at_start(daemon, tier):
    done = daemon.snipctl("mcp", "--tier", tier, input="")

    assert done.returncode == 125 and tier in done.stderr and "draft" in done.stderr


def test_a_tier_that_is_taken_away_is_explained(start):
    daemon = start()
    with Host(daemon, "--tier", "pure") as host:
        host.ask("ping")
        daemon.reload("[user root]\ntiers = read-only\n")
        tool, result = host.tools()["repl"], host.call("lua", "emit(1)")

    assert "no language in the tier pure" in tool.description
    assert not tool.annotations["readOnlyHint"]
    assert result.isError and "pure" in result.text


@pytest.mark.parametrize("piece", ["é", "😀x", "\n", "line\n"])
def test_long_output_keeps_its_ends_and_stderr(host, piece):
    code = f"import sys; print('start' + {piece!r} * 100_000 + 'end'); sys.exit('why')"
    size = len(("start" + piece * 100_000 + "end\n").encode())

    result = host.call("python", code)

    stdout = result.data.stdout
    assert stdout.startswith("start" + piece) and stdout.endswith(piece + "end\n")
    assert f"there were {size} bytes in all" in stdout and "\ufffd" not in stdout
    assert result.data.truncated == {"stdout": size}
    assert len(result.text.encode()) < 13 * 1024 and result.text.count("\n") < 820
    assert "<stderr>\nwhy\n</stderr>" in result.text


def test_output_that_snipd_cut_gives_its_true_size(host):
    assert host.call("python", "print('x' * 3_000_000)").data.truncated == {"stdout": 3_000_001}


def test_tables_are_cut_between_rows(host):
    rows = "with recursive t(n) as (select 1 union all select n + 1 from t limit 9000) "

    small = host.call("sql", "select 9007199254740993 as n, null as m;", format="json")
    large = host.call("sql", rows + "select n from t;", format="json")

    assert small.data.tables == [{"columns": ["n", "m"], "rows": [[9007199254740993, None]]}]
    kept = large.data.tables[0]["rows"]
    assert 1000 < len(kept) < 9000 and kept == [[n + 1] for n in range(len(kept))]
    assert "tables" in large.data.truncated and "<truncated>" in large.text


def test_plots_come_as_images_up_to_a_cap(host):
    copies = "\nimport shutil, glob\nfirst, = glob.glob('/snip/out/images/*')\n"
    copies += "for n in range(9): shutil.copy(first, f'/snip/out/images/z{n}.png')"

    result = host.call("python", PLOT + copies)

    images = result.content[1:]
    assert [image["mimeType"] for image in images] == ["image/png"] * 8
    assert base64.b64decode(images[0]["data"]).startswith(PNG)
    assert result.data.truncated == {"images": 2}


def test_a_blocked_run_says_what_would_help(host):
    result = host.call("shell", "sleep 100", timeout_ms=50)

    assert result.data.status == "timeout" and result.data.denials[0]["kind"] == "limit"
    assert result.data.advice.startswith("timed out after 50 ms and was killed (")
    assert result.text.count("timeout_ms") == result.text.count("timed out") == 1
    assert f"<advice>\n{result.data.advice}</advice>" in result.text


def test_calls_overlap_and_a_cancelled_one_is_ended_and_not_answered(start):
    daemon = start(LONG_POLICY)
    endless = {"language": "shell", "code": "sleep 3000"}
    with Host(daemon) as host:
        host.send("tools/call", id="7", name="repl", arguments=endless)
        host.send("tools/call", id=7, name="repl", arguments=endless)
        assert host.call("python", "print(1)").data.stdout == "1\n"
        wait_running(daemon, 2)

        host.notify("notifications/cancelled", requestId="7")
        wait_running(daemon, 1)
        assert host.call("python", "print(2)").data.stdout == "2\n"
    wait_running(daemon, 0)


def test_a_daemon_that_dies_gives_tool_errors_until_it_is_back(start):
    daemon = start(LONG_POLICY)
    with Host(daemon) as host:
        host.send("tools/call", name="repl", arguments={"language": "shell", "code": "sleep 3000"})
        wait_running(daemon, 1)
        with killed(daemon):
            lost = host.read().result
            wait_until(lambda: "systemctl start" in host.call("lua", "").text, "the advice")
            blind = host.tools()["repl"]
        back = host.call("python", "print(1)")
        host.ask("ping")

    assert lost["isError"] and "again" in lost["content"][0]["text"]
    assert not blind.annotations["readOnlyHint"]
    assert back.data.stdout == "1\n"
    assert host.notifications == ["notifications/tools/list_changed"]


def test_a_user_without_access_is_told_how_to_get_it(start):
    daemon = start(NO_ACCESS)
    with daemon.connect() as connection, Host(daemon) as host:
        reason = connection.ask(op="info").error.message

        assert list(host.tools()) == ["repl", "read_output"]
        assert host.call("python", "print(1)").text == reason


@pytest.mark.parametrize("ending", ["stdin", "signal"])
def test_each_server_has_its_own_sessions_and_closes_them(start, ending):
    daemon = start()
    with Host(daemon) as other:
        assert "give `session`" in other.tools()["repl"].description
        other.call("python", "x = 'other'", session="s")
        with Host(daemon) as host:
            first = host.call("python", "x = 41", session="s")
            second = host.call("python", "x + 1", session="s")
            assert len(daemon.ask(op="session_list").sessions) == 2
            if ending == "signal":
                host.process.terminate()
                host.process.wait()

        assert len(daemon.ask(op="session_list").sessions) == 1
        assert other.call("python", "print(x)", session="s").data.stdout == "other\n"
    assert (first.data.session_state, second.data.session_state) == ("new", "kept")
    assert second.text == "exit code 0 (ok), session kept\n<stdout>\n42\n</stdout>"


def test_the_model_can_close_a_session_to_make_room_or_to_start_over(start):
    daemon = start("[defaults]\nmax_sessions = 1\n")
    with Host(daemon) as host:
        host.call("python", "x = 1", session="old")
        (shown,) = daemon.ask(op="session_list").sessions
        full = host.call("shell", "x=2", session="new")
        moved = host.call("shell", "x=2", session="new", close_session=shown["name"])
        again = host.call("shell", "echo ${x-gone}", session="new", close_session="new")

    assert "close one with close_session" in full.text
    assert moved.text == "exit code 0 (ok), session new"
    assert (again.data.session_state, again.data.stdout) == ("new", "gone\n")


def test_the_model_can_ask_for_memory_up_to_the_ceiling(start):
    daemon = start("[tier read-only]\nmemory = 32M\nmax_memory = 128M\n")
    code = "print(len(b'x' * (64 << 20)))"
    with Host(daemon) as host:
        assert host.tools()["repl"].inputSchema["properties"]["memory_mb"]["maximum"] == 128
        short = host.call("python", code).data
        assert short.status == "memory_limit" and "with memory_mb, up to 128" in short.advice
        assert host.call("python", code, memory_mb=128).data.stdout == f"{64 << 20}\n"
        assert "at most 128" in host.call("python", code, memory_mb=129).text


@pytest.mark.parametrize("name", [7, "x" * 41, "a b"])
def test_a_bad_session_name_is_a_tool_error(host, name):
    result = host.call("python", "1", session=name)

    assert result.data.error.code == "bad_request" and "session" in result.text


def test_the_sessions_of_a_killed_server_give_way_and_no_others_do(start):
    daemon = start("[defaults]\nmax_sessions = 4\n")
    elsewhere = "mcp-00000000-000000000.s"
    assert daemon.shell("x=1", session=elsewhere, memory_mb=32).status == "ok"
    with Host(daemon) as living, Host(daemon) as host:
        living.call("shell", "x=living", session="s", memory_mb=32)
        victim = Host(daemon)
        with victim.process:
            for name in "ab":
                assert not victim.call("shell", "x=1", session=name, memory_mb=32).isError
            assert "close one" in host.call("shell", "x=1", session="a", memory_mb=32).text
            victim.process.kill()

        for name in "ab":
            arguments = {"language": "shell", "code": "x=1", "session": name, "memory_mb": 32}
            host.send("tools/call", name="repl", arguments=arguments)
        opened = [host.read().result["structuredContent"].get("session_state") for _ in "ab"]

        assert opened == ["new", "new"]
        assert "close one" in host.call("shell", "x=1", session="c", memory_mb=32).text
        assert living.call("shell", "echo $x", session="s").data.stdout == "living\n"
    assert [session["name"] for session in daemon.ask(op="session_list").sessions] == [elsewhere]
