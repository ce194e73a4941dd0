"""The custom tool and the MCP server in the real OpenCode, offline, with a scripted model."""

import json
import re
import textwrap

import pytest
from agents import real_hosts
from agents.common import NO_ACCESS, PLOT, examples
from harness import AMPLE_MS, ROOT, Endpoint

SUM = {"language": "python", "code": "print(6 * 7)"}
WRITE = {"language": "shell", "code": "echo new >made"}
# Writes down each question that OpenCode puts to the user.
WITNESS = """import { appendFileSync } from "node:fs";
export default async () => ({
  event: async ({ event: { type, properties } }) => {
    if (type === "permission.asked") appendFileSync("asked", JSON.stringify(properties) + "\\n");
  },
});
"""


class OpenCode(real_hosts.OpenCode):
    def converse(self, daemon, config, calls, *args):
        (self.project / "opencode.json").write_text(config)
        tools, told = super().converse(daemon, calls, *args)
        self.images = sum(each.images for each in told)
        return tools, [each.text for each in told]


@pytest.fixture
def opencode(tmp_path, folder):
    return OpenCode(tmp_path, folder)


def test_the_tool_calculates_with_no_permission_to_write(opencode, daemon, folder):
    (config,) = examples(ROOT / "client/opencode/README.md", "json")
    (folder / "notes").write_text("from the project")
    opencode.add_tool()
    unused = {"tier": "", "stdin": "", "database": "", "format": "csv", "session": "", "input": ""}
    calls = [
        {**SUM, **unused, "memory_mb": 64},
        {"language": "shell", "code": "cat notes; touch made"},
        {"language": "shell", "code": "ls", "project": False},
        {"language": "lua", "code": "emit((1 << 62) + input)", "tier": "pure", "input": 1},
        {"language": "python", "code": "print('😀\\n' * 99999); exit('why')"},
        {"language": "python", "code": PLOT},
        {**SUM, "timeout_ms": "soon"},
        {**SUM, "workspace": "/var/tmp"},
        {**SUM, "tier": "nonesuch"},
        {**SUM, "language": "cobol"},
        {**WRITE, "tier": "workspace-write"},
        {"language": "c", "code": "#error nonsense"},
        {**SUM, "code": "```py\nprint(6 * 7)\n```", "timeout_ms": "25000", "memory_mb": 0,
         "format": "json", "toolCallId": "c", "project": "false"},
        {"language": "shell", "code": r"printf '\e[1mbold'; touch /tmp/a; sleep 99",
         "timeout_ms": AMPLE_MS},
        {"language": "shell", "code": "seq 400000"},
    ]  # fmt: skip
    reads = [{"find": "222222|333333"}, {"run": "<<run ([0-9]+), part>>", "line": 200_000}]

    tools, told = opencode.converse(
        daemon, config.replace('"ask"', '"deny"'),
        [("repl", call) for call in calls] + [("repl_output", read) for read in reads],
    )  # fmt: skip

    assert tools["repl"]["parameters"]["required"] == ["language", "code"]
    assert re.search(r"Tier read-only \(.*\): .*python", tools["repl"]["description"])
    assert told[0] == "exit code 0 (ok)\n<stdout>\n42\n</stdout>"
    assert "from the project" in told[1] and "Read-only file system" in told[1]
    assert told[2] == "exit code 0 (ok)"
    assert f"<value>\n{2**62 + 1}\n</value>" in told[3]
    assert "characters cut" in told[4] and told[4].endswith("<stderr>\nwhy\n</stderr>")
    assert opencode.images == 1
    for answer, cause in zip(told[6:10], ("timeout_ms", "workspace", "no tier nonesuch", "cobol")):
        assert cause in answer and "exit code" not in answer
    assert "rule" in told[10] and not (folder / "made").exists()
    assert told[11].startswith("exit code 1 (compile_error)\n<stderr>")
    assert told[11].count("error: #error nonsense") == 1
    assert tools["repl"]["description"].count("cpp") == 1
    assert told[12] == told[0]
    assert "\nbold\n" in told[13] and "sandbox: /tmp/a" in told[13] and "blocked" not in told[13]
    assert told[15] == "222222:222222\n333333:333333"
    assert told[16].startswith("200000:200000\n") and "There is more" in told[16]


def test_each_conversation_has_its_own_sessions(opencode, start):
    opencode.add_tool()
    daemon = start()
    count = {"language": "shell", "code": "echo $((n += 1))", "session": "s"}

    calls = [count, count, {**count, "close_session": "s"}]
    _, first = opencode.converse(daemon, "{}", [("repl", call) for call in calls])
    _, second = opencode.converse(daemon, "{}", [("repl", count)])

    assert first[0] == "exit code 0 (ok), session new\n<stdout>\n1\n</stdout>"
    assert first[2] == second[0] == first[0]
    assert first[1] == "exit code 0 (ok), session kept\n<stdout>\n2\n</stdout>"


@pytest.mark.parametrize("agent, may_write", [("build", True), ("plan", False)])
def test_the_tool_shows_its_code_and_writes_only_for_an_agent_that_may(
    opencode, daemon, agent, may_write
):
    (config,) = examples(ROOT / "client/opencode/README.md", "json")
    opencode.add_tool()
    (opencode.config / "plugins").mkdir()
    (opencode.config / "plugins/witness.js").write_text(WITNESS)
    (opencode.project / "asked").touch()
    edit = {"filePath": str(opencode.project / "edited"), "content": ""}
    calls = [("repl", SUM), ("repl", {**WRITE, "tier": "workspace-write"}), ("write", edit)]

    tools, told = opencode.converse(daemon, config, calls, "--agent", agent, "--auto")

    asked = [json.loads(line) for line in (opencode.project / "asked").read_text().splitlines()]
    assert "bash" in tools and "42" in told[0]
    assert (opencode.project / "made").exists() == may_write == ("exit code 0" in told[1])
    assert (opencode.project / "edited").exists() == may_write
    assert [each["permission"] for each in asked] == ["edit", "edit"] * may_write
    assert not may_write or asked[0]["metadata"]["diff"].endswith("@@\n+echo new >made\n")


def test_the_tool_says_what_to_do_without_snipd_or_without_access(opencode, start, tmp_path):
    opencode.add_tool()
    closed = start(NO_ACCESS)

    _, down = opencode.converse(Endpoint(tmp_path / "none"), "{}", [("repl", SUM)])
    _, refused = opencode.converse(closed, "{}", [("repl", SUM)])

    assert "systemctl start" in down[0]
    assert "no access to snipd" in refused[0]


def test_the_mcp_server_works_as_its_manual_configures_it(opencode, daemon, folder):
    manual = (ROOT / "client/mcp/snipctl-mcp.1.md").read_text()
    config = textwrap.dedent(re.search(r'^    \{"mcp":.*?\n\n', manual, re.M | re.S)[0])
    calls = [
        ("snip_repl", SUM),
        ("snip_repl", {"language": "python", "code": PLOT}),
        ("snip_repl", WRITE),
        ("snip_repl_write", WRITE),
    ]

    tools, told = opencode.converse(daemon, config.replace('"ask"', '"allow"'), calls)

    assert str(folder) in tools["snip_repl"]["description"]
    assert told[0] == "exit code 0 (ok)\n<stdout>\n42\n</stdout>"
    assert opencode.images == 1 and "Read-only file system" in told[2]
    assert (folder / "made").read_text() == "new\n"
