"""`snipctl mcp` against MCP's own clients, and against messages that they would never send."""

import base64
import json
import subprocess

import pytest
from agents.common import BUN, LONG_POLICY, MODULES, PLOT, PNG
from agents.mcp_host import Host
from harness import PATIENCE, ROOT, SNIPCTL, Reply

VERSION = "io.modelcontextprotocol/protocolVersion"


# The second package needs node 20, which Debian 12 lacks.
@pytest.mark.parametrize("runtime, kind, revision", [
    ("node", "sdk", None), (BUN, "client", "2025-11-25"), (BUN, "stateless", "2026-07-28"),
])  # fmt: skip
def test_an_official_client_lists_calls_and_cancels(start, runtime, kind, revision):
    daemon = start(LONG_POLICY)
    command = [runtime, ROOT / "tests/clients/official-client.mjs", MODULES, kind, SNIPCTL]
    env = {**daemon.env, "PLOT": PLOT}

    seen = Reply(json.loads(subprocess.check_output(command, env=env, timeout=PATIENCE * 2)))

    assert seen.errors == [] and seen.get("revision") == revision
    assert seen.server["name"] == "snipd" and [tool["name"] for tool in seen.tools][0] == "repl"
    assert seen.ok["structuredContent"]["stdout"] == "42\n" and not seen.ok["isError"]
    assert seen.failed["isError"] and "ZeroDivisionError" in seen.failed["content"][0]["text"]
    assert seen.refused["structuredContent"]["error"]["code"] == "unknown_language"
    assert base64.b64decode(seen.plot["content"][1]["data"]).startswith(PNG)
    assert seen.endless == "cancelled" and not seen.after["isError"]
    assert daemon.ask(op="status").results["cancelled"] == 1


@pytest.mark.parametrize("asked, agreed", [
    ("2024-11-05", "2024-11-05"), ("2025-06-18", "2025-06-18"),
    ("2026-07-28", "2025-11-25"), ("1999-01-01", "2025-11-25"),
])  # fmt: skip
def test_initialize_agrees_only_on_a_revision_that_has_it(daemon, asked, agreed):
    with Host(daemon) as host:
        result = host.ask("initialize", protocolVersion=asked, capabilities={}).result

    assert result["protocolVersion"] == agreed and "resultType" not in result


def test_stateless_requests_need_no_handshake(daemon):
    with Host(daemon) as host:
        listing = host.ask("tools/list", _meta={VERSION: "2026-07-28"}).result
        future = host.ask("tools/list", _meta={VERSION: "2099-01-01"}).error

    assert (listing["resultType"], listing["cacheScope"]) == ("complete", "private")
    assert listing["ttlMs"] > 0
    assert future.code == -32022 and future.data["requested"] == "2099-01-01"
    assert "2026-07-28" in future.data["supported"]


def test_every_revision_that_is_listed_is_taken_in_meta(daemon):
    with Host(daemon) as host:
        listed = host.ask("server/discover").result["supportedVersions"]
        results = [host.ask("tools/list", _meta={VERSION: each}).result for each in listed]

    assert ["resultType" in result for result in results] == [True] + [False] * 4


def test_a_batch_is_answered_as_one_in_the_revision_that_has_them(daemon):
    params = {"name": "repl", "arguments": {"language": "python", "code": "print(1)"}}
    silent = {"method": "notifications/initialized"}
    call = {"id": 1, "method": "tools/call", "params": params}
    batch = [call, silent, {"id": 2, "method": "ping"}, 7]

    def answers(revision):
        hello = {"id": 0, "method": "initialize", "params": {"protocolVersion": revision}}
        done = daemon.snipctl("mcp", input="\n".join(map(json.dumps, [hello, [silent], batch])))
        return [json.loads(line) for line in done.stdout.splitlines()[1:]]

    (together,) = answers("2025-03-26")
    by_id = {answer.get("id"): answer for answer in together}
    assert len(together) == 3 and by_id[2]["result"] == {} and by_id[None]["error"]
    assert by_id[1]["result"]["structuredContent"]["stdout"] == "1\n"
    assert [answer["error"]["code"] for answer in answers("2025-06-18")] == [-32600] * 2


def test_progress_goes_to_the_call_that_asked_for_it(start):
    endless = {"name": "repl", "arguments": {"language": "shell", "code": "sleep 3000"}}
    with Host(start(LONG_POLICY)) as host:
        host.send("tools/call", **endless)
        host.send("tools/call", **endless, _meta={"progressToken": "mine"})
        first, second = host.receive(), host.receive()

    assert first.method == second.method == "notifications/progress"
    assert first.params["progressToken"] == second.params["progressToken"] == "mine"
    assert first.params["progress"] < second.params["progress"]


@pytest.mark.parametrize("id", [0, "", "é\"", 2**63 + 1])
def test_ids_come_back_exactly_and_with_no_other_key(daemon, id):
    with Host(daemon) as host:
        host.send("ping", id=id)

        assert host.read() == {"jsonrpc": "2.0", "id": id, "result": {}}


@pytest.mark.parametrize("line, code", [
    (b"{not json", -32700),
    (b'{"id":1,"method":"\xff"}', -32700),
    (b"[]", -32600),
    (b'{"id":1}', -32600),
    (b'{"id":{},"method":"ping"}', -32600),
    (b'{"id":1,"method":"resources/list"}', -32601),
    (b'{"id":1,"method":"tools/call"}', -32602),
    (b'{"id":1,"method":"tools/call","params":{"name":"repl_write","arguments":{}}}', -32602),
    pytest.param(b'"' + b"x" * (33 << 20) + b'"', -32600, id="33 MiB"),
])  # fmt: skip
def test_a_bad_message_gets_one_error_and_the_server_goes_on(daemon, line, code):
    with Host(daemon) as host:
        host.write(line + b"\r\n\n")

        assert host.read().error.code == code
        assert host.call("python", "print(1)").data.stdout == "1\n"


@pytest.mark.parametrize("arguments, cause", [
    (None, "object"), ({"language": "python"}, "code"),
    ({"language": "python", "code": "1", "timeout_ms": "soon"}, "timeout_ms"),
])  # fmt: skip
def test_bad_arguments_are_a_tool_error_that_the_model_can_read(daemon, arguments, cause):
    with Host(daemon) as host:
        result = host.ask("tools/call", name="repl", arguments=arguments).result

    assert result["isError"] and cause in result["content"][0]["text"]


def test_calls_in_flight_are_answered_after_stdin_ends(daemon):
    params = {"name": "repl", "arguments": {"language": "shell", "code": "sleep 0.1; echo late"}}
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})

    done = daemon.snipctl("mcp", input=line)

    assert (done.returncode, done.stderr) == (0, "")
    assert json.loads(done.stdout)["result"]["structuredContent"]["stdout"] == "late\n"
