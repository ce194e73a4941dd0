"""The custom tool and the MCP server in the real OpenCode, offline, with a scripted model."""

import json
import re
import shutil
import subprocess
import sys
import textwrap

import pytest
from agents.common import MODULES, NO_ACCESS, PLOT, examples
from harness import BUILD, PATIENCE, ROOT, Endpoint

OFFLINE = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
SUM = {"language": "python", "code": "print(6 * 7)"}
WRITE = {"language": "shell", "code": "echo new >made"}


class OpenCode:
    def __init__(self, home, project):
        self.home, self.project = home, project
        # With its packages and their lock already there, OpenCode installs nothing.
        self.config = home / ".config/opencode"
        (self.config / "tools").mkdir(parents=True)
        (self.config / "node_modules").symlink_to(MODULES)
        for name in ("package.json", "package-lock.json"):
            shutil.copy(MODULES.parent / name, self.config)

    def add_tool(self):
        shutil.copy(ROOT / "client/opencode/repl.ts", self.config / "tools")

    def converse(self, daemon, config, calls, *args):
        """Returns the tools that the model was offered, and what it was told after each call."""
        (self.project / "opencode.json").write_text(config)
        env = {
            "HOME": str(self.home), "PATH": f"{BUILD}:/usr/sbin:/usr/bin", "PWD": str(self.project),
            "SNIP_SOCKET": str(daemon.socket), **{f"OPENCODE_DISABLE_{x}": "1" for x in OFFLINE},
        }  # fmt: skip
        command = ["unshare", "--net", sys.executable, ROOT / "tests/clients/scripted_model.py"]
        command += [json.dumps(calls), MODULES / ".bin/opencode", "run", *args]
        self.request = json.loads(
            subprocess.check_output(command, cwd=self.project, env=env, timeout=PATIENCE * 3)
        )
        tools = {tool["function"]["name"]: tool["function"] for tool in self.request["tools"]}
        return tools, [m["content"] for m in self.request["messages"] if m["role"] == "tool"]

    def showed_a_plot(self):
        return "data:image/png;base64,iVBORw0KGgo" in json.dumps(self.request)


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
    ]

    tools, told = opencode.converse(
        daemon, config.replace('"ask"', '"deny"'), [("repl", call) for call in calls]
    )

    assert tools["repl"]["parameters"]["required"] == ["language", "code"]
    assert re.search(r"Tier read-only \(.*\): .*python", tools["repl"]["description"])
    assert told[0] == "exit code 0 (ok)\n<stdout>\n42\n</stdout>"
    assert "from the project" in told[1] and "Read-only file system" in told[1]
    assert told[2] == "exit code 0 (ok)"
    assert f"<value>\n{2**62 + 1}\n</value>" in told[3]
    assert "characters cut" in told[4] and told[4].endswith("<stderr>\nwhy\n</stderr>")
    assert opencode.showed_a_plot()
    for answer, cause in zip(told[6:10], ("timeout_ms", "workspace", "no tier nonesuch", "cobol")):
        assert cause in answer and "exit code" not in answer
    assert "rule" in told[10] and not (folder / "made").exists()
    assert told[11].startswith("exit code 1 (compile_error)\n<stderr>")
    assert told[11].count("error: #error nonsense") == 1
    assert tools["repl"]["description"].count("cpp") == 1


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
def test_the_tool_writes_only_for_an_agent_that_may_edit(opencode, daemon, agent, may_write):
    opencode.add_tool()
    calls = [("repl", SUM), ("repl", {**WRITE, "tier": "workspace-write"})]

    tools, told = opencode.converse(daemon, "{}", calls, "--agent", agent)

    assert "bash" in tools and "42" in told[0]
    assert (opencode.project / "made").exists() == may_write == ("exit code 0" in told[1])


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
    assert opencode.showed_a_plot() and "Read-only file system" in told[2]
    assert (folder / "made").read_text() == "new\n"
