"""What reaches the model in the real hosts, each configured as the README says."""

import json
import re

import pytest
from agents.common import PLOT
from agents.real_hosts import ClaudeCode, Codex, CodexScripting, OpenCode
from harness import AMPLE_MS
from patches import sh

HOSTS = [ClaudeCode, Codex, OpenCode]
CHECK = """import sys
from calc import double
wrong = [n for n in range(5000) if double(n) != 2 * n]
for n in range(5000):
    print(f"test_{n}", "\\033[31mFAILED\\033[0m" if n in wrong else "passed")
sys.exit(f"{len(wrong)} wrong" if wrong else 0)
"""
CALC = "def double(n):\n    return 2 * n + (n == 2500)\n"


@pytest.fixture
def agent(request, tmp_path, folder):
    (folder / "check.py").write_text(CHECK)
    (folder / "calc.py").write_text(CALC)
    sh(folder, "git init -q; echo __pycache__ >.gitignore; git add .; git commit -qm first")
    made = request.param(tmp_path, folder)
    made.configure()
    return made


def converse(agent, daemon, calls, *args):
    tools, told = agent.converse(daemon, [(agent.prefix + t, given) for t, given in calls], *args)
    assert len(told) == len(calls)
    return tools, told


def run(language, code, **more):
    return "repl", {"language": language, "code": code, **more}


@pytest.mark.parametrize("agent", HOSTS, indirect=True)
def test_a_call_of_over_a_minute_is_answered(agent, daemon):
    _, (told,) = converse(agent, daemon, [run("shell", "sleep 62; echo $((6 * 7))")])

    assert "<stdout>\n42\n</stdout>" in told.text


@pytest.mark.parametrize("agent", [*HOSTS, CodexScripting], indirect=True)
def test_a_task_with_a_session_a_plot_a_long_failing_log_and_a_draft(agent, daemon):
    calls = [
        run("python", "from calc import double; sizes = [*map(double, range(4))]", session="look"),
        run("python", PLOT + "\nsum(sizes)", session="look"),
        run("shell", "python3 check.py"),
        run("shell", "sed -i 's/ + (n == 2500)//' calc.py; python3 -B check.py >/tmp/log"),
        ("read_output", {"run": "<<rest: run ([0-9]+)>>", "find": "failed"}),
        run("shell", "", fetch=["/tmp/log"]),
        ("apply_changes", {"files": ["calc.py"]}),
    ]

    _, told = converse(agent, daemon, calls, *agent.approval)

    _, plot, log, mended, found, fetched, applied = told
    assert "session kept\n<stdout>\n12\n</stdout>" in plot.text and plot.images == 1
    assert "exit code 1 (error)" in log.text and "FAILED" not in log.text
    assert "test_4999 passed\n</stdout>\n<stderr>\n1 wrong\n</stderr>" in log.text
    assert "exit code 0" in mended.text and "modified calc.py" in mended.text
    assert "2501:test_2500 FAILED\n" in found.text
    (saved,) = agent.home.glob("snip-files/*/tmp/log")
    assert str(saved.parent.parent) in fetched.text and saved.read_text().count("passed") == 5000
    assert "Applied to" in applied.text
    assert (agent.project / "calc.py").read_text() == "def double(n):\n    return 2 * n\n"


@pytest.mark.parametrize("agent", HOSTS, indirect=True)
def test_a_failed_run_arrives_whole_and_nothing_is_applied_unasked(agent, daemon):
    noise = "import sys\nfor n in range(9000): print(n); print('err', n, file=sys.stderr)\n"
    calls = [
        run("python", noise + PLOT + "\nexit(3)"),
        run("python", noise + "exit(3)"),
        run("python", noise),
        run("shell", "```sh\ntouch made; sleep 99\n```", timeout_ms=str(AMPLE_MS), memory_mb=0),
        ("apply_changes", {}),
    ]

    tools, (plot, *noisy, late, refused) = converse(agent, daemon, calls)

    assert "exit code 3" in plot.text and plot.images == 1
    for told in plot, *noisy:
        assert "\n8999\n</stdout>\n<stderr>\nerr 0\n" in told.text and "err 8999\n" in told.text
        assert not re.search(r"(characters|tokens|lines|bytes) truncated", told.text)
    assert late.text.count("timed out") == 1 and "added made" in late.text
    assert "Applied" not in refused.text and not (agent.project / "made").exists()
    description = tools[agent.prefix + "repl"]["description"]
    assert "at most 1800000" in description and description.endswith("typescript")


@pytest.mark.parametrize("agent", [ClaudeCode, CodexScripting, OpenCode], indirect=True)
def test_a_long_value_reaches_the_model(agent, daemon):
    agent.configure("pure")
    value = list(range(4000))

    _, (told,) = converse(agent, daemon, [run("js", "emit([...Array(input).keys()])", input=4000)])

    assert json.dumps(value, separators=(",", ":")) in told.text


@pytest.mark.parametrize("agent", [OpenCode], indirect=True)
def test_the_plan_agent_cannot_apply_changes(agent, daemon):
    calls = [run("shell", "touch made"), ("apply_changes", {})]

    tools, told = converse(agent, daemon, calls, "--agent", "plan", *agent.approval)

    assert "added made" in told[0].text and "snip_apply_changes" not in tools
    assert not (agent.project / "made").exists()
