"""What a run prints cannot drive a terminal."""

import json
import subprocess

import pytest
from harness import encode
from snipctl_support import TROUBLE, Terminal, result, scripted

SHOWN = [
    (b"plain\ttext \xc3\xa9\xf0\x9f\x99\x82\n", "plain\ttext é🙂\n"),
    (b"10%\r99%", "10%\r99%"),
    (b"\x1b[1;38;5;9mred", "\x1b[1;38;5;9mred\x1b[0m"),
    (b"\x1b[2J\x1b[H", r"\x1b[2J\x1b[H"),
    (b"\x1b]52;c;aGk=\x07", r"\x1b]52;c;aGk=\x07"),
    (b"\x1bP$q\x1b\\", r"\x1bP$q\x1b" + "\\"),
    (b"\x1b[>4;2m", r"\x1b[>4;2m"),
    (b"\x1b[1\x1b[2J", r"\x1b[1\x1b[2J"),
    (b"\x1b[" + b"1" * 99 + b"m", r"\x1b[" + "1" * 99 + "m"),
    (b"\xc2\x9b2J \x9b2J", r"\u009b2J \x9b2J"),
    (b"\x00\x05\x08\x0e\x7f", r"\x00\x05\x08\x0e\u007f"),
    (b"\xe2\x82\x1b[", r"\xe2\x82\x1b["),
    (b"\xe2\x82", r"\xe2\x82"),
]


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
@pytest.mark.parametrize("step", [1, 1000])
@pytest.mark.parametrize("written, shown", SHOWN, ids=range(len(SHOWN)))
def test_only_colours_pass_however_the_output_is_split(folder, stream, step, written, shown):
    def respond(_):
        for at in range(0, len(written), step):
            yield {"event": stream, "data_base64": encode(written[at : at + step])}
        yield result()

    with scripted(folder, respond) as endpoint:
        terminal = Terminal(endpoint, "exec", "-l", "sql", "--format", "csv", "-c", "x")
        assert terminal.finish() == 0

    assert terminal.text == shown


def test_a_real_run_is_filtered_on_a_terminal_and_exact_in_a_pipe(daemon):
    args = ["exec", "-l", "sh", "-c", r"printf '\e[2J\e[31mred'"]
    terminal = Terminal(daemon, *args)

    assert (terminal.finish(), terminal.text) == (0, "\\x1b[2J\x1b[31mred\x1b[0m")
    assert daemon.snipctl(*args).stdout == "\x1b[2J\x1b[31mred"


def test_json_on_a_terminal_has_no_controls_and_means_the_same(daemon):
    terminal = Terminal(daemon, "exec", "-l", "py", "--json", "-c", r"print('\x9b2J\x1b[31m')")
    terminal.finish()

    assert terminal.text.rstrip("\n").isprintable()
    assert json.loads(terminal.text)["stdout"] == "\x9b2J\x1b[31m\n"


def test_a_message_from_the_daemon_stays_one_plain_line(folder):
    error = {"code": "forbidden", "message": "no\x1b[31m\nsnipctl: ok\x9b\u202e"}
    with scripted(folder, lambda _: [{"error": error}]) as endpoint:
        terminal = Terminal(endpoint, "status")
        assert terminal.finish() == TROUBLE

    assert terminal.text == r"snipctl: no\x1b[31m\x0asnipctl: ok\u009b\u202e (forbidden)" + "\n"


def test_the_name_of_a_fetched_file_is_quoted(daemon, folder):
    code = r"touch $'a\e[2J'"
    terminal = Terminal(daemon, "exec", "-l", "sh", "-c", code, "--fetch", "*", "-o", folder)
    terminal.finish()

    assert terminal.text == f"snipctl: saved {folder}/a\\x1b[2J\n"


def test_code_typed_at_a_terminal_gets_a_hint_on_how_to_end_it(daemon):
    terminal = Terminal(daemon, "exec", "--lang", "python")
    terminal.answer("Ctrl-D", "print(6 * 7)\n\x04")

    assert terminal.finish() == 0 and terminal.text.endswith("\n42\n")


def test_a_run_can_be_talked_to_and_interrupted_from_the_keyboard(daemon, folder):
    code = "read -r name; echo hello $name | tee kept; sleep 50"
    terminal = Terminal(daemon, "exec", "-l", "sh", "-c", code, "--fetch", "kept", "-o", folder)
    terminal.answer("", "you\n")
    terminal.answer("hello you", "\x03")

    assert terminal.finish() == 130
    assert (folder / "kept").exists()


@pytest.mark.parametrize("language", ["sql", "SQLite", "duckdb"])
def test_sql_is_a_table_on_a_terminal_and_csv_elsewhere(daemon, language):
    args = ["exec", "--lang", language, "-c", "select 1 as a, 2 as b"]
    terminal = Terminal(daemon, *args)
    terminal.finish()

    assert terminal.text == daemon.snipctl(*args, "--format", "table").stdout != "a,b\n1,2\n"
    assert daemon.snipctl(*args).stdout == "a,b\n1,2\n"


def test_a_language_that_extends_another_is_not_taken_for_sql(start):
    daemon = start("[language science]\nextends = python\n")
    terminal = Terminal(daemon, "exec", "--lang", "science", "-c", "print(1)")

    assert (terminal.finish(), terminal.text) == (0, "1\n")


def test_batch_draws_progress_on_a_terminal_and_keeps_it_out_of_the_results(daemon, folder):
    (folder / "in").write_text('{"code":"sleep 0.3"}\n')
    terminal = Terminal(daemon, "batch", "-l", "sh", folder / "in", stdout=subprocess.PIPE)

    assert terminal.finish() == 0
    assert "\x1b[K0 done" in terminal.text and "snipctl: 1 done: 1 ok" in terminal.text
    assert json.loads(terminal.piped)["status"] == "ok"
