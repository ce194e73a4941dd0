"""
Claude Code, Codex and OpenCode as their makers ship them. Each runs with no network, an empty
environment, a home of its own and a made-up key, and talks to the scripted model.
"""

import json
import shutil
import subprocess
import sys
from typing import NamedTuple

from agents import scripted_model
from agents.common import MODULES, examples
from harness import BUILD, PATIENCE, ROOT

HOST_MODULES = ROOT / "build/hosts/node_modules"
MODEL = "http://%s:%d" % scripted_model.ADDRESS
KEY = "made-up"
README = ROOT / "README.md"


class Told(NamedTuple):
    """What the model read after one call."""

    text: str
    images: int


def told_by(content):
    if isinstance(content, str):
        return Told(content, 0)
    text = "\n".join(part["text"] for part in content if "text" in part)
    return Told(text, json.dumps(content).count("iVBORw0KGgo"))


class Agent:
    def __init__(self, home, project):
        self.home, self.project = home, project

    def talk(self, daemon, calls, command, env):
        env = {
            "HOME": str(self.home), "PATH": f"{BUILD}:/usr/sbin:/usr/bin", "PWD": str(self.project),
            "SNIP_SOCKET": str(daemon.socket), "TMPDIR": str(self.home), **env,
        }  # fmt: skip
        script = json.dumps({"calls": calls, "command": list(map(str, command))})
        self.request = json.loads(subprocess.check_output(
            ["unshare", "--net", sys.executable, scripted_model.__file__],
            input=script.encode(), cwd=self.project, env=env, timeout=PATIENCE * 6,
        ))  # fmt: skip


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)


class ClaudeCode(Agent):
    prefix = "mcp__snip__"
    approval = ["--allowedTools", "mcp__snip__apply_changes"]

    def configure(self, tier="draft"):
        servers, settings, _ = examples(README, "json")
        write(self.project / ".mcp.json", servers.replace("draft", tier))
        write(self.home / ".claude/settings.json", settings)

    def converse(self, daemon, calls, *args):
        """Returns the tools that the model was offered, and what it was told after each call."""
        env = {"ANTHROPIC_BASE_URL": MODEL, "ANTHROPIC_API_KEY": KEY,
               "ENABLE_TOOL_SEARCH": "false",
               "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}  # fmt: skip
        self.talk(daemon, calls, [HOST_MODULES / ".bin/claude", "-p", "go", *args], env)
        turns = [turn["content"] for turn in self.request["messages"]]
        parts = [part for turn in turns if isinstance(turn, list) for part in turn]
        tools = {
            tool["name"]: {**tool, "parameters": tool.get("input_schema")}
            for tool in self.request["tools"]
        }
        return tools, [told_by(p["content"]) for p in parts if p["type"] == "tool_result"]


class Codex(Agent):
    """With a model that it does not know, and so offers the tools to directly."""

    prefix = "mcp__snip__"
    approval = ["--config", "mcp_servers.snip.tools.apply_changes.approval_mode=approve"]
    model = ["--model", "scripted"]

    def configure(self, tier="draft"):
        write(self.home / ".codex/config.toml", examples(README, "toml")[0].replace("draft", tier))

    def converse(self, daemon, calls, *args):
        provider = f'{{name="scripted",base_url="{MODEL}",wire_api="responses",env_key="KEY"}}'
        settings = ["model_provider=scripted", f"model_providers.scripted={provider}"]
        command = [shutil.which("node"), HOST_MODULES / ".bin/codex", "exec", *self.model, *args]
        command += [word for setting in settings for word in ("--config", setting)]
        self.talk(daemon, calls, [*command, "go"], {"KEY": KEY})
        tools = {
            f"{group['name']}__{tool['name']}": tool
            for group in self.request.get("tools", []) for tool in group.get("tools", [])
        }  # fmt: skip
        return tools, [told_by(i["output"]) for i in self.request["input"] if "output" in i]


class CodexScripting(Codex):
    """With its default model, which calls tools from JavaScript and passes on what it likes."""

    model = []
    PASS_ON = "for (const part of result.content) part.text ? text(part.text) : image(part)"

    def converse(self, daemon, calls, *args):
        scripts = [
            ("exec", f"const result = await tools.{name}({json.dumps(arguments)}); {self.PASS_ON}")
            for name, arguments in calls
        ]
        return super().converse(daemon, scripts, *args)


class OpenCode(Agent):
    prefix = "snip_"
    approval = ["--auto"]

    def __init__(self, home, project):
        super().__init__(home, project)
        # With its packages and their lock already there, OpenCode installs nothing.
        self.config = home / ".config/opencode"
        (self.config / "tools").mkdir(parents=True)
        (self.config / "node_modules").symlink_to(MODULES)
        for name in ("package.json", "package-lock.json"):
            shutil.copy(MODULES.parent / name, self.config)

    def configure(self, tier="draft"):
        write(self.project / "opencode.json", examples(README, "json")[2].replace("draft", tier))

    def add_tool(self):
        shutil.copy(ROOT / "client/opencode/repl.ts", self.config / "tools")

    def converse(self, daemon, calls, *args):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": MODEL},
            "models": {"model": {"modalities": {"input": ["text", "image"], "output": ["text"]}}},
        }
        config = {"provider": {"scripted": provider}, "model": "scripted/model", "snapshot": False}
        # So that the model also hears of an approval that was refused.
        config["experimental"] = {"continue_loop_on_deny": True}
        offline = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD")
        env = {f"OPENCODE_DISABLE_{name}": "1" for name in offline}
        command = [MODULES / ".bin/opencode", "run", *args, "--title", "test", "go"]
        self.talk(daemon, calls, command, {**env, "OPENCODE_CONFIG_CONTENT": json.dumps(config)})
        told = []
        # This API takes a tool's images in a message of the user's that follows.
        for message in self.request["messages"]:
            if message["role"] == "tool":
                told.append(told_by(message["content"]))
            elif told and message["role"] == "user":
                told[-1] = told[-1]._replace(images=told_by(message["content"]).images)
        return {tool["function"]["name"]: tool["function"] for tool in self.request["tools"]}, told
