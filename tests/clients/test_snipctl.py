"""snipctl exec stands in for the plain interpreter, and says clearly when it cannot."""

import hashlib
import json
import os
import random
import re
import signal
import subprocess

import pytest
from harness import BUILD, PATIENCE, ROOT, SNIPCTL, Endpoint, wait_until
from snipctl_support import TROUBLE, spawn

COMMANDS = "exec judge batch block prompt session mcp languages databases policy status doctor"


def shell(daemon, code, *flags, **options):
    return daemon.snipctl("exec", "--lang", "shell", "-c", code, *flags, **options)


def test_streams_and_exit_code_are_the_programs_own(daemon):
    done = shell(daemon, "echo out; echo err >&2; exit 7")

    assert (done.stdout, done.stderr, done.returncode) == ("out\n", "err\n", 7)


@pytest.mark.parametrize("name", ["a.py", "A.PY", "v1.2/report.final.py"])
def test_a_files_extension_names_its_language(daemon, folder, name):
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text("import sys; print(sys.argv[1:])")

    done = daemon.snipctl("exec", folder / name, "--", "--json", "two words", "", "é")

    assert done.stdout == "['--json', 'two words', '', 'é']\n"


def test_code_saved_on_windows_runs_like_a_clean_file(daemon, folder):
    (folder / "a.sh").write_bytes(b"\xef\xbb\xbfx=1\r\necho $x\r\n")

    assert daemon.snipctl("exec", folder / "a.sh", text=False).stdout == b"1\n"


@pytest.mark.parametrize("operand", [[], ["-"]])
def test_code_comes_from_stdin_when_none_is_given(daemon, operand):
    assert daemon.snipctl("exec", "-l", "py", *operand, input="print(6 * 7)").stdout == "42\n"


def test_stdin_is_forwarded_as_it_comes(daemon):
    code = "while read line; do echo got $line; done"
    with spawn(daemon, "exec", "-l", "sh", "-c", code, bufsize=0) as client:
        for word in (b"one\n", b"two\n"):
            client.stdin.write(word)
            assert client.stdout.readline() == b"got " + word
    assert client.returncode == 0


def test_binary_data_passes_both_ways_unchanged(daemon):
    data = random.Random(1).randbytes(5 << 20)

    assert shell(daemon, "cat", input=data, text=False).stdout == data


def test_stdin_can_be_a_file_or_nothing(daemon, folder):
    (folder / "in").write_text("from the file")

    assert shell(daemon, "cat", "--stdin", folder / "in", input="no").stdout == "from the file"
    assert shell(daemon, "cat; echo end", "-n", input="no").stdout == "end\n"


def test_a_run_that_ignores_endless_stdin_still_ends(daemon):
    with open("/dev/zero") as zeros:
        assert shell(daemon, "sleep 0.2; echo done", stdin=zeros).stdout == "done\n"


def test_a_closed_stdin_reads_as_empty(daemon):
    done = shell(daemon, "cat; echo end", preexec_fn=lambda: os.close(0))

    assert (done.stdout, done.returncode) == ("end\n", 0)


def test_a_file_gets_every_byte_of_100_mb(daemon, folder):
    command = "seq 20000000 | head -c 100000000"
    with open(folder / "out.csv", "wb") as out:
        assert shell(daemon, command, "--timeout", "1min", stdout=out).returncode == 0

    expected = subprocess.check_output(command + " | sha256sum", shell=True, text=True)
    assert hashlib.sha256((folder / "out.csv").read_bytes()).hexdigest() == expected.split()[0]


def test_a_cut_stream_is_said_and_is_no_success(start):
    daemon = start("[tier read-only]\nmax_stream = 64K\nmax_output = 4K\n")

    assert shell(daemon, "head -c 65536 /dev/zero").returncode == 0
    for flags in [], ["--no-stream"]:
        done = shell(daemon, "head -c 70000 /dev/zero", *flags)
        assert done.returncode == TROUBLE
        assert "stdout was cut: the run wrote 70000 bytes" in done.stderr


def test_output_that_cannot_be_written_is_no_success(daemon):
    with open("/dev/full", "w") as full:
        done = shell(daemon, "echo hi", stdout=full, stderr=subprocess.PIPE)

    assert done.returncode == TROUBLE and "No space left on device" in done.stderr


def test_unstreamed_output_keeps_its_exact_bytes(daemon):
    assert shell(daemon, r"printf 'a\xff\0b'", "--no-stream", text=False).stdout == b"a\xff\0b"


def test_only_named_variables_reach_the_run(daemon):
    env = {**daemon.env, "PASSED": "p", "KEPT_BACK": "k"}

    done = shell(daemon, "echo $A/$PASSED/$KEPT_BACK", "-e", "A=x=y", "--env", "PASSED", env=env)

    assert done.stdout == "x=y/p/\n"


@pytest.mark.parametrize(
    "flags, code, status",
    [
        (["--timeout", "0.2s"], "sleep 30", 124),
        (["--cpu-limit", "100 ms"], "while :; do :; done", 152),
        (["--memory", "32M"], "head -c 100M /dev/zero | tail -n 1", 137),
        ([], "kill -SEGV $$", 139),
    ],
)
def test_each_way_to_end_has_its_exit_status(daemon, flags, code, status):
    assert shell(daemon, code, *flags).returncode == status


def test_a_crash_is_named_as_a_shell_would(daemon):
    done = shell(daemon, "printf 'so far' >&2; kill -SEGV $$")

    assert done.stderr == "so far\nsnipctl: the program was ended by SIGSEGV\n"


def test_a_workspace_may_be_relative_and_its_tier_decides_on_writing(daemon, folder):
    refused = shell(daemon, "pwd; touch made", "--workspace", ".", cwd=folder)
    assert refused.stdout == f"{folder}\n" and not (folder / "made").exists()

    shell(daemon, "touch made", "-w", ".", "--tier", "workspace-write", cwd=folder)
    assert (folder / "made").exists()


def test_json_is_one_line_and_any_result_is_a_success(daemon):
    done = shell(daemon, "cat; exit 3", "--json", "--id", "mine", input="hi\n")

    reply = json.loads(done.stdout)
    assert (reply["id"], reply["stdout"], reply["exit_code"]) == ("mine", "hi\n", 3)
    assert (done.returncode, done.stdout.count("\n"), done.stderr) == (0, 1, "")


def test_a_refusal_exits_125_with_or_without_json(daemon):
    plain = daemon.snipctl("exec", "-l", "cobol", "-c", "x")
    as_json = daemon.snipctl("exec", "-l", "cobol", "-c", "x", "--json")

    assert (plain.returncode, plain.stdout) == (TROUBLE, "") and "cobol" in plain.stderr
    assert as_json.returncode == TROUBLE
    assert json.loads(as_json.stdout)["error"]["code"] == "unknown_language"


@pytest.mark.parametrize("stdin", ["/dev/null", "/dev/zero"])
def test_ctrl_c_cancels_the_run_even_behind_unread_stdin(start, stdin):
    daemon = start()
    code = "sleep 0.3; echo up; sleep 50"
    with open(stdin) as source:
        with spawn(daemon, "exec", "-l", "sh", "--timeout", "1min", "-c", code,
                   stdin=source) as client:  # fmt: skip
            assert client.stdout.readline() == b"up\n"
            client.send_signal(signal.SIGINT)
            assert client.wait(PATIENCE) == 130

    assert wait_until(lambda: daemon.ask(op="status").results, "the end") == {"cancelled": 1}


def test_a_daemon_that_dies_midway_is_a_failure(start):
    daemon = start()
    with spawn(daemon, "exec", "-l", "sh", "-c", "echo up; sleep 50") as client:
        client.stdout.readline()
        daemon.process.kill()
        daemon.process.wait()
        _, errors = client.communicate(timeout=PATIENCE)
    daemon.start()

    assert client.returncode == TROUBLE and b"closed the connection" in errors


def test_a_daemon_that_is_down_is_named_with_how_to_start_it(folder):
    done = shell(Endpoint(folder / "absent.sock"), "true")

    assert done.returncode == TROUBLE
    assert f"not running at {folder}/absent.sock" in done.stderr and "systemctl" in done.stderr


@pytest.mark.parametrize(
    "args, cause",
    [
        (["exec", "-l", "py", "print(1)"], "no such file: print(1) (to run this text as code, put"),
        (["exec", "-c", "1"], "--lang"),
        (["exec", "a.py", "-c", "1"], "not both"),
        (["exec", "a.py", "extra"], "after --"),
        (["exec", "-l", "py", "."], "Is a directory"),
        (["exec", "latin.py"], "latin.py, line 2: this is not UTF-8"),
        (["exec", "-l", "py", "/dev/zero"], "larger than the 64 MiB"),
        (["exec", "a.py", "--", b"\xff"], r"'\xff' is not UTF-8"),
        (["exec", "a.py", "--timeout", "5"], "with its unit"),
        (["exec", "a.py", "--timeout", "-1s"], "above zero"),
        (["exec", "a.py", "--timeout"], "--timeout needs a value"),
        (["exec", "a.py", "--memory", "1500K"], "whole MiB"),
        (["exec", "a.py", "--env", "NOT_SET"], "no such variable"),
        (["exec", "a.py", "--workspace", "gone"], "--workspace gone: No such file"),
        (["exec", "a.py", "--input", "{'a':1}"], "--input, line 1: not JSON"),
        (["exec", "-l", "js", "--input", "@-"], "stdin cannot supply two things"),
        (["exec", "a.py", "--file", "../x=a.py"], "relative to $SNIP_FILES"),
        (["exec", "a.py", "--file", "/x=a.py"], "relative to $SNIP_FILES"),
        (["exec", "a.py", "--fetch", "../*"], "relative to $SNIP_FILES"),
        (["exec", "a.py", "--fetch", "/tmp/../etc/*"], "with no '..'"),
        (["exec", "a.py", "--out", "a.py"], "--out a.py: Not a directory"),
        (["exec", "a.py", "--tier", "a", "--tier", "b"], "--tier is given twice"),
        (["exec", "--jobs", "2"], "unknown option '--jobs'"),
        (["batch", "--jobs", "0"], "from 1 to 1024"),
        (["session", "close"], "close NAME"),
        (["status", "now"], "unexpected 'now'"),
        (["run\x1b[2J\n"], r"unknown command 'run\x1b[2J\x0a'"),
    ],
)
def test_a_wrong_command_line_gets_one_line_that_names_the_cause(folder, args, cause):
    (folder / "a.py").write_text("pass")
    (folder / "latin.py").write_bytes(b"pass\n# caf\xe9\n")

    done = Endpoint(folder / "absent.sock").snipctl(*map(os.fsdecode, args), cwd=folder, input="1")

    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (TROUBLE, "", 1)
    assert cause in done.stderr


def test_the_value_is_printed_last_and_digit_for_digit(daemon, folder):
    (folder / "in.json").write_bytes(b'\xef\xbb\xbf{\r\n "n": 9007199254740993\r\n}\r\n')
    pure = ["exec", "--tier", "pure", "--lang", "lua", "-c", "emit(input.n); print('log')"]

    assert daemon.snipctl(*pure, "--input", '{"n": "x"}').stdout == 'log\n"x"\n'
    assert daemon.snipctl(*pure, f"--input=@{folder}/in.json").stdout == "log\n9007199254740993\n"


def test_a_pure_run_with_a_cut_log_still_gives_its_value(daemon):
    code = "for (let i = 0; i < 500; i++) console.log(i); emit(null)"

    done = daemon.snipctl("exec", "-t", "pure", "-l", "js", "-c", code)

    assert done.returncode == 0 and done.stdout.endswith("\nnull\n")
    assert "stdout was cut" in done.stderr


@pytest.mark.parametrize("command", COMMANDS.split())
def test_help_has_an_example_and_the_manual_has_every_option(folder, command):
    offline = Endpoint(folder / "absent.sock")
    manual = (ROOT / "client/snipctl/snipctl.1.md").read_text()

    text = offline.snipctl(command, "--help").stdout

    assert f"\n  {command} " in offline.snipctl("--help").stdout
    assert f"snipctl {command}" in text.split("Example")[1]
    assert [flag for flag in re.findall(r"--[a-z-]+", text) if flag not in manual] == []


def test_the_version_is_the_daemons(daemon):
    assert daemon.snipctl("--version").stdout == f"snipctl {daemon.ask(op='info').version}\n"


def test_it_loads_no_library_that_it_seldom_needs():
    headers = subprocess.check_output(["objdump", "-p", SNIPCTL], text=True)

    needed = set(re.findall(r"NEEDED\s+lib(\w+)", headers))

    # zlib reads hostile patches, so it must get the system's updates.
    assert needed - {"asan", "ubsan"} == {"c", "cjson", "z"}


@pytest.mark.parametrize(
    "line, offered",
    [
        ("d", ["databases", "doctor"]),
        ("exec --t", ["--tier", "--timeout"]),
        ("exec --lang py", ["python"]),
        ("exec --tier work", ["workspace-write"]),
        ("session c", ["close"]),
        ("exec --format m", ["markdown"]),
        ("judge --compare t", ["tokens"]),
    ],
)
def test_bash_completes_commands_options_and_live_names(daemon, line, offered):
    script = """source "$0"; COMP_WORDS=(snipctl "$@"); COMP_CWORD=$#
        _snipctl snipctl "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """
    command = ["bash", "-c", script, ROOT / "client/snipctl/snipctl.bash", *line.split()]
    env = {**daemon.env, "PATH": f"{BUILD}:/usr/bin:/bin"}

    assert subprocess.check_output(command, env=env, text=True).split() == offered
