"""snipctl opens, lists and closes sessions, and never lets a lost one pass for intact."""

import json
import re
import signal

from harness import PATIENCE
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
