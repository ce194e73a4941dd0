"""A shell session behaves as a terminal does, but is harder to end."""

import pytest


@pytest.fixture
def shell(session):
    return session("shell")


def test_variables_functions_options_and_the_directory_are_kept(shell):
    assert shell.out("pwd; echo $PWD") == "/snip/files\n" * 2
    shell.out("declare -A ages=([ann]=3); export WORD=hi; greet() { printenv WORD; }\n"
              "mkdir sub; cd sub; shopt -s nullglob; exec 3>log")  # fmt: skip

    code = "echo ${ages[ann]} none*; greet; pwd; echo kept >&3; cat log"
    assert shell.out(code) == "3\nhi\n/snip/files/sub\nkept\n"


def test_a_call_that_cannot_be_written_whole_does_not_run_in_part(shell):
    shell.out("trap '' XFSZ; ulimit -S -f 1")

    result = shell.run(f"echo first\n#{'.' * 2000}\necho last")

    assert result.stdout == "" and result.exit_code and "File too large" in result.stderr
    assert shell.out("echo on") == "on\n"


@pytest.mark.parametrize(
    "code, exit_code",
    [
        ("false", 1),
        ("no-such-command", 127),
        ("exit 3; x=2", 3),
        ("return 4; x=2", 4),
        ("f() { local x=2; for _ in 1; do exit 5; done; }; f >/dev/null", 5),
        ("set -euo pipefail; false | true; x=2", 1),
        ("set -e; f() { local x=2; false; }; f >/dev/null; x=2", 1),
        ("set -u; echo $missing\nx=2", 1),
        ("eval ': ${missing:?}'\nx=2", 1),
        ("echo 'exit 6' >script; . ./script; x=2", 6),
        ("exec >&- 2>&-; false", 1),
    ],
)
def test_what_would_end_a_script_ends_only_the_call(shell, code, exit_code):
    shell.out("x=1")

    for _ in range(2):
        shell.fails(code, exit_code)
    assert shell.out('g() { local y=$1; echo $x $y; }; g 2; echo "${y-unset}"') == "1 2\nunset\n"


def test_neither_a_calls_variable_nor_noexec_outlasts_it(shell):
    shell.out("x=1; set -n")

    assert shell.out("echo $x", env={"x": "2"}) == "2\n"
    assert shell.out("echo $x") == "1\n"


def test_an_error_names_the_calls_line(shell):
    stderr = shell.fails("\nno-such-command", 127).stderr

    assert stderr.startswith("/snip/code/")
    assert stderr.endswith(": line 2: no-such-command: command not found\n")
    assert shell.out('[[ $BASH_SOURCE == "$0" ]] && echo main') == "main\n"


def test_an_exit_trap_runs_once_at_an_exit(shell):
    assert shell.out("trap 'echo bye' EXIT") == ""
    assert shell.out("exit") == "bye\n"
    assert shell.out("exit") == ""
    assert shell.out("trap 'echo again' EXIT; f() { exit; }; f") == "again\n"
    assert shell.out("trap 'echo last' EXIT; exit") == "last\n"


@pytest.mark.parametrize(
    "endless",
    [
        "while :; do :; done",
        "f() { local x=2; while :; do sleep 999; done; }; while :; do f; done",
        "yes | cat >/dev/null",
        "x=$x$(while :; do :; done)",
        "sleep 999 & wait",
        "mkfifo fifo; read -r <>fifo",
        "for ((;;)); do ((1)); done >/dev/null",
    ],
)
def test_an_endless_call_is_interrupted(shell, endless):
    shell.out("x=1; trap '' INT")

    for _ in range(2):
        shell.times_out(endless + "\nx=3")
    assert shell.out("echo $x") == "1\n"


def test_a_subshell_does_not_answer_for_its_parent(shell):
    code = "(exit 3); echo $?; echo $(exit 4; echo no) $?; { exit 5; } & wait $!; echo $?"

    assert shell.out(code) == "3\n4\n5\n"
    assert shell.out("echo next") == "next\n"


def test_a_background_job_outlasts_its_call_and_an_interrupt(shell):
    shell.out("sleep 999 & job=$!")
    shell.times_out("sleep 999")

    assert shell.out("kill -0 $job && echo alive") == "alive\n"


def test_exec_gives_the_session_up(shell):
    shell.out("x=1")

    result = shell.ask("exec echo replaced")

    assert (result.stdout, result.session_state) == ("replaced\n", "lost")
