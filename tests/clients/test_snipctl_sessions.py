"""snipctl opens, lists and closes sessions, and never lets a lost one pass for intact."""

import json
import re
import signal

from harness import PATIENCE
from session_support import CHATTY_JOB, let_job_print
from snipctl_support import TROUBLE, spawn


def call(daemon, code, *flags):
    return daemon.snipctl("exec", "--session", "sums", "-c", code, *flags)


def test_a_session_is_announced_once_and_remembers_its_language(start):
    daemon = start()

    unknown = call(daemon, "x = 6")
    first, second = call(daemon, "x = 6", "--lang", "python"), call(daemon, "x * 7")

    assert unknown.returncode == TROUBLE and "no session 'sums' is open" in unknown.stderr
    assert first.stderr == "snipctl: session 'sums' is new\n"
    assert (second.stdout, second.stderr) == ("42\n", "")


def test_sessions_are_listed_and_closed(start):
    daemon = start()
    call(daemon, "x = 6", "--lang", "python")

    listing = daemon.snipctl("session", "list").stdout
    reply = json.loads(daemon.snipctl("session", "--json").stdout)

    assert re.search(r"^sums +idle +python +read-only +512 +[1-9]\d* +1 +[\d.]+ s$", listing, re.M)
    assert [session["name"] for session in reply["sessions"]] == ["sums"]
    assert daemon.snipctl("session", "close", "sums").returncode == 0
    assert daemon.snipctl("session", "close", "sums").returncode == TROUBLE
    assert daemon.snipctl("session", "list").stdout == ""


def test_ctrl_c_interrupts_the_call_and_keeps_the_state(start):
    daemon = start()
    call(daemon, "x = 6", "--lang", "python")

    with spawn(daemon, "exec", "-s", "sums", "-c", "print('up')\nwhile True: pass") as client:
        client.stdout.readline()
        client.send_signal(signal.SIGINT)
        assert client.wait(PATIENCE) == 130
        assert b"session 'sums' has kept its state" in client.stderr.read()

    assert call(daemon, "x").stdout == "6\n"


def test_a_lost_state_is_said(start):
    daemon = start()
    call(daemon, "x = 6", "--lang", "python", "--memory", "64M")

    done = call(daemon, "b'x' * 200_000_000", "--no-recover")

    assert done.returncode == 137 and "session 'sums' has lost its state" in done.stderr


def test_a_call_that_runs_out_of_memory_is_undone_and_can_be_given_more(start):
    daemon = start("[defaults]\nmax_memory = 300M\n")
    call(daemon, "x = 6", "--lang", "python", "--memory", "64M")
    hog = "x += 1; print(x); y = b'y' * 200_000_000"

    undone, grown = call(daemon, hog), call(daemon, hog, "--memory", "300M")
    short = call(daemon, hog)

    assert (undone.returncode, undone.stdout) == (137, "7\n")
    assert "'sums' was rolled back" in undone.stderr and "--memory, up to 300 MiB" in undone.stderr
    assert (grown.returncode, grown.stdout) == (0, "7\n")
    assert short.returncode == 137 and "--memory" not in short.stderr


def test_checkpoints_are_saved_listed_and_restored(start):
    daemon = start()
    call(daemon, "x = 1", "--lang", "python", "--checkpoint", "one")
    call(daemon, "x = 2", "--checkpoint", "two")

    for name, printed in ("one", "1\n"), ("two", "2\n"):
        assert call(daemon, "x", "--restore", name).stdout == printed
    assert re.search(r"^sums .*one\W+two", daemon.snipctl("session", "list").stdout, re.M)
    unknown = call(daemon, "x", "--restore", "six")
    assert unknown.returncode == TROUBLE and "it has: one, two" in unknown.stderr


def test_a_draft_works_without_recover_unless_it_is_asked_for(start, folder):
    daemon = start()
    call(daemon, "x = 1", "--lang", "python", "--tier", "draft", "--workspace", folder)

    assert call(daemon, "x").stdout == "1\n"
    assert "cannot go back" in call(daemon, "x", "--recover").stderr


def test_what_a_background_session_printed_meanwhile_is_marked(start, folder):
    daemon = start()
    flags = "--lang", "python", "--tier", "workspace-write", "--workspace", folder
    call(daemon, CHATTY_JOB, "--background", *flags)
    let_job_print(folder)

    done = call(daemon, "1")

    assert done.stdout == "1\n" and done.stderr.endswith("\n20000\n")
    assert "between calls, the session wrote to stdout (only the end is kept)" in done.stderr


def test_a_session_that_died_with_the_daemon_is_said_to_be_lost(start):
    daemon = start()
    call(daemon, "x = 6", "--lang", "python")
    daemon.process.kill()
    daemon.process.wait()
    daemon.start()

    done = call(daemon, "x")

    assert done.returncode == TROUBLE and "'sums' was lost" in done.stderr
    assert daemon.snipctl("session", "close", "sums").returncode == 0
    assert call(daemon, "7", "--lang", "python").stdout == "7\n"


def test_a_batch_can_share_one_session(start):
    requests = "".join(json.dumps({"code": code}) + "\n" for code in ["x = 6", "x *= 7", "x"])

    done = start().snipctl("batch", "--lang", "python", "--session", "sums", input=requests)

    assert json.loads(done.stdout.splitlines()[-1])["stdout"] == "42\n"
