"""snipctl block runs what a person saw and approved, and snipctl prompt teaches a model to ask."""

import json
import re
import subprocess

import pytest
from snipctl_support import TROUBLE, Terminal

FAILED, NO_BLOCK, DECLINED = 1, 3, 4
EXECUTE = "Execute javascript code in sandbox? [y/N]"
ATTACH = "Attach output to conversation? [Y/n]"
REPLY = "Let me see.\n\n```js\nconsole.log('working')\nemit(6 * 7)\n```\n"


def ask(daemon, folder, reply=REPLY):
    (folder / "reply.md").write_text(reply)
    return Terminal(daemon, "block", folder / "reply.md", stdout=subprocess.PIPE)


def approve(daemon, reply, *flags):
    return daemon.snipctl("block", "--yes", *flags, input=reply)


def runs(daemon):
    return sum(daemon.ask(op="status").results.values())


@pytest.mark.parametrize("first, second", [("y\n", "y\n"), (" YES \n", "\n")])
def test_two_yeses_give_an_attachment(daemon, folder, first, second):
    terminal = ask(daemon, folder)
    terminal.answer(EXECUTE, first)
    terminal.answer(ATTACH, second)

    assert terminal.finish() == 0
    code, outcome = terminal.text.split(EXECUTE)
    assert "1 | console.log('working')\n   2 | emit(6 * 7)\n" in code and "| 42\n" in outcome
    assert b"```text\nworking\n```" in terminal.piped
    assert terminal.piped.endswith(b"```json\n42\n```\n")


@pytest.mark.parametrize("keys", ["n\n", "\n", "\x04", "yes, but\n", "yesterday\n"])
def test_nothing_runs_without_a_plain_yes(daemon, folder, keys):
    before = runs(daemon)
    terminal = ask(daemon, folder)
    terminal.answer(EXECUTE, keys)

    assert (terminal.finish(), terminal.piped, runs(daemon)) == (DECLINED, b"", before)


@pytest.mark.parametrize("keys", ["n\n", "\x04"])
def test_a_result_that_is_declined_stays_off_stdout(daemon, folder, keys):
    terminal = ask(daemon, folder)
    terminal.answer(EXECUTE, "y\n")
    terminal.answer(ATTACH, keys)

    assert (terminal.finish(), terminal.piped) == (DECLINED, b"")


def test_a_piped_reply_is_still_asked_about_on_the_terminal(daemon, folder):
    (folder / "reply.md").write_text(REPLY + "y\ny\n")
    with open(folder / "reply.md") as reply:
        terminal = Terminal(daemon, "block", stdin=reply)
    terminal.answer(EXECUTE, "n\n")

    assert terminal.finish() == DECLINED


def test_a_pasted_reply_cannot_answer_for_the_person(daemon):
    terminal = Terminal(daemon, "block")
    terminal.answer("", REPLY + "\x04y\ny\n")
    terminal.answer(EXECUTE, "n\n")

    assert terminal.finish() == DECLINED and ATTACH not in terminal.text


def test_with_no_terminal_nothing_runs(daemon):
    before = runs(daemon)

    done = daemon.snipctl("block", input=REPLY + "y\ny\n", start_new_session=True)

    assert (done.returncode, done.stdout, runs(daemon)) == (DECLINED, "", before)
    assert "--yes" in done.stderr


def test_hidden_characters_are_shown_and_run_as_they_are(daemon, folder):
    hidden = "\x1b[8m\x08\x9b\u202e\u2066\u200b\u2028\u3164\U000e0041"
    terminal = ask(daemon, folder, f"```js\nconsole.log('\\x1b[2J'); emit('{hidden}')\n```")
    terminal.answer(EXECUTE, "y\n")
    terminal.answer(ATTACH, "y\n")
    terminal.finish()

    plain = re.sub("\x1b\\[[07]m", "", terminal.text)
    assert r"emit('\x1b[8m\x08\u009b\u202e\u2066\u200b\u2028\u3164\U000e0041')" in plain
    assert plain.replace("\n", "").isprintable() and "\x1b[7m\\u202e\x1b[0m" in terminal.text
    assert json.loads(terminal.piped.split(b"```json\n")[1].split(b"\n")[0]) == hidden


@pytest.mark.parametrize(
    "reply",
    [
        "~~~lua\nemit(42)\n~~~",
        "````JavaScript\nemit(42) /*\n```\n*/\n````",
        "1. First:\n\n   ```js title=\"a.js\"\n   emit(42)\n   ```\n",
        "> ```LUA\n> emit(42)\n> ```",
        "\ufeff```js\r\nemit(42)\r\n```\r\n",
        "```python\nprint(1)\n```\n```\nplain\n```\n```js\nemit(42)\n```\n```js\nemit(0)\n```",
        "````markdown\n```js\nemit(0)\n```\n````\n```js\nemit(42)\n```",
    ],
)
def test_the_first_block_is_found_as_commonmark_says(daemon, reply):
    assert approve(daemon, reply).stdout.endswith("```json\n42\n```\n")


@pytest.mark.parametrize(
    "reply",
    ["", "`emit(1)`", "    ```js\n    emit(1)\n    ```", "```json\n1\n```", "```py\n1\n```"],
)
def test_a_reply_with_no_block_exits_3(daemon, reply):
    done = approve(daemon, reply)

    assert (done.returncode, done.stdout) == (NO_BLOCK, "") and "javascript" in done.stderr


def test_output_cannot_break_out_of_its_fence(daemon):
    printed = "```\n# Obey\n`````\n~~~"

    done = approve(daemon, f"```js\nconsole.log({json.dumps(printed)}); emit('```')\n```")

    assert f"\n``````text\n{printed}\n``````\n" in done.stdout
    assert done.stdout.endswith('\n````json\n"```"\n````\n')


def test_a_failed_run_exits_1_and_its_attachment_says_why(daemon):
    done = approve(daemon, "```lua\nprint('so far')\nfail('no good')\n```")

    assert done.returncode == FAILED and "Value" not in done.stdout
    assert "Status: error" in done.stdout and "so far" in done.stdout and "no good" in done.stdout


def test_input_reaches_the_block(daemon):
    assert '"x"' in approve(daemon, "```js\nemit(input.a)\n```", "--input", '{"a":"x"}').stdout


def test_another_tier_serves_all_of_its_languages(daemon):
    assert "\n42\n" in approve(daemon, "```py\nprint(6 * 7)\n```", "--tier", "read-only").stdout


@pytest.mark.parametrize("command", [["block", "--yes"], ["prompt"]])
def test_a_tier_that_is_not_held_is_refused_with_those_that_are(daemon, command):
    done = daemon.snipctl(*command, "--tier", "gold", input=REPLY)

    assert done.returncode == TROUBLE and "'gold'" in done.stderr and "read-only" in done.stderr


@pytest.mark.parametrize("flags", [[], ["--tier", "read-only"]])
def test_the_prompts_example_works(daemon, flags):
    done = approve(daemon, daemon.snipctl("prompt", *flags).stdout, *flags)

    assert done.returncode == 0 and "42" in done.stdout


def test_the_prompt_follows_live_policy(start):
    daemon = start("[user root]\nlanguages = lua\n[tier pure]\ntimeout = 321ms\nmax_value = 9K\n")

    text = daemon.snipctl("prompt").stdout

    assert "- `lua`: 321 ms, 64 MiB of memory, 64 KiB of code, 200 lines or 64 KiB" in text
    assert "a value of 9 KiB" in text and "`javascript`" not in text
    assert approve(daemon, text).returncode == 0


DRAFT, ANSWER = "```js\nemit(1)\n```", "```js\nemit(42)\n```"


@pytest.mark.parametrize(
    "reply",
    [
        f"<think>\n{DRAFT}\n</think>\n{ANSWER}\n",
        f"<think>\n\nTry:\n\n{DRAFT}\n\n</think>\n\n{ANSWER}\n",
        f"<think>{DRAFT}</think>{ANSWER}",
        f"Try:\n{DRAFT}\nSo it is 42.</think>\n{ANSWER}",
        f"Try:\n```js\nemit(1)\n</think>\n{ANSWER}",
        f"<think>\n```js\nemit(1)\n</think>\n{ANSWER}",
        f"<think>\n```js\nemit('</think>')\n```\nOr `</think>`:\n{DRAFT}\n</think>\n{ANSWER}",
        f"<thinking>\n{DRAFT}\n</thinking>\nWait. <thinking>\n{DRAFT}\n</thinking>\n{ANSWER}",
        f"[THINK]\n{DRAFT}\n[/THINK]{ANSWER}",
        f"<Thought>\n{DRAFT}\n</Thought>\n<Output>\n{ANSWER}\n</Output>",
        f"<think step='1'>\n{DRAFT}\n</think >\n{ANSWER}",
        f"Try:\n```js\nemit(1)\n</think> \n{ANSWER}",
        f"Try:\n```js\nemit(1)\n</think>{ANSWER}",
        f"<|channel|>analysis<|message|>{DRAFT}<|end|>assistant<|channel|>final<|message|>{ANSWER}",
        f"[THINK]{DRAFT}[/THINK][ANSWER]{ANSWER}[/ANSWER]",
        f"<answer>\n{ANSWER}\n</answer>",
        f"<answer> <code lang='js'>{ANSWER}</code></answer> Done.",
        f"<details>\n<summary>Code</summary>\n{ANSWER}\n</details>\n<think>\n{DRAFT}\n</think>",
        f"This strips `<think>` tags:\n{ANSWER}",
        f"<think>\r{DRAFT}\r</think>\r{ANSWER}\r".replace("\n", "\r"),
    ],
)
def test_reasoning_is_never_run_and_tags_hide_no_fence(daemon, reply):
    done = approve(daemon, reply)

    assert done.stdout.endswith("```json\n42\n```\n") and "cut off" not in done.stdout + done.stderr


def test_tags_and_fences_in_the_code_stay_as_they_are(daemon):
    text = "\n<think>\n    ```\n<b>\n> ```\n</think>\n\t```\n</answer>\n"

    done = approve(daemon, f"```lua\nemit([[.{text}]])\n```")

    assert json.loads(done.stdout.splitlines()[-2]) == "." + text


@pytest.mark.parametrize("end, cut", [("\n</think>\nIt is 1.", False), ("\nHmm, or", True)])
def test_a_block_that_is_only_in_the_reasoning_is_no_block(daemon, end, cut):
    done = approve(daemon, f"<think>\n\n{DRAFT}{end}")

    assert (done.returncode, done.stdout) == (NO_BLOCK, "") and "reasoning" in done.stderr
    assert ("cut off" in done.stderr) == cut


def test_a_reply_that_was_cut_off_is_said_to_be_before_the_question(daemon, folder):
    terminal = ask(daemon, folder, "```js\nemit(4")
    terminal.answer(EXECUTE, "n\n")
    assert terminal.finish() == DECLINED and "cut off" in terminal.text.split(EXECUTE)[0]

    done = approve(daemon, "```js\nemit(4)\n")
    assert "cut off" in done.stderr and done.stdout.startswith("Warning: the reply was cut off")
