"""snipctl shows languages, policy and status, and doctor finds what is wrong."""

import json
import re
import shutil
import subprocess

import pytest
from harness import SNIPCTL, Endpoint
from snipctl_support import TROUBLE, result, scripted, spawn

PROTECTIONS = [
    "identity", "namespaces", "read-only root", "host files", "network", "system calls",
    "time limit", "CPU limit", "memory limit", "task limit", "scratch limit",
    "read-only workspace", "writable workspace",
]  # fmt: skip
MISSING = "[language cobol]\ncommand = /usr/bin/absent {file}\nextensions = cob\ninstall = get it\n"


def checks(done):
    return {check["name"]: check for check in json.loads(done.stdout)["checks"]}


def failed(done):
    return {name: check for name, check in checks(done).items() if check["state"] == "failed"}


def test_languages_lists_aliases_and_how_to_install(start):
    listing = start(MISSING).snipctl("languages").stdout

    assert re.search(r"^python +py python3 +py +.*read-only", listing, re.M)
    assert re.search(r"^sql .*runs on sqlite$", listing, re.M)
    assert re.search(r"^cobol .*not installed: get it$", listing, re.M)


@pytest.mark.parametrize(
    "command, op", [("languages", "info"), ("databases", "info"), ("policy", "policy")]
)
def test_json_is_the_daemons_reply(daemon, command, op):
    assert json.loads(daemon.snipctl(command, "--json").stdout) == daemon.ask(op=op)


def test_policy_shows_each_rule_with_its_file_and_line(start):
    daemon = start("[tier read-only python]\n\nmemory = 1G\n")

    listing = daemon.snipctl("policy", "--lang", "py", "--tier", "read-only").stdout

    assert re.findall(r"^.* in the tier .*", listing, re.M) == ["python in the tier read-only:"]
    assert re.search(rf"^memory +1G +{daemon.policy_file}:3$", listing, re.M)
    assert daemon.snipctl("policy", "--lang", "cobol").returncode == TROUBLE


def test_status_shows_runs_counters_and_denials(start):
    daemon = start()
    daemon.shell("true")
    daemon.shell("sleep 30", timeout_ms=50)

    with spawn(daemon, "exec", "-l", "sh", "-c", "echo up; cat") as client:
        client.stdout.readline()
        listing = daemon.snipctl("status").stdout
        reply = json.loads(daemon.snipctl("status", "--json").stdout)

    row = rf"^\d+ +root +0 +{client.pid} +shell +read-only +running +[\d.]+ s$"
    assert re.search(row, listing, re.M)
    assert re.search(r"^results +1 ok, 1 timeout$", listing, re.M)
    assert re.search(r"^1 +limit +timeout +\S+\.conf:\d+$", listing, re.M)
    assert (reply["pid"], reply["running"]) == (daemon.process.pid, 1)


def test_doctor_passes_a_sound_daemon_on_every_protection_and_runtime(daemon):
    languages = [language["name"] for language in daemon.ask(op="info").languages]

    done = daemon.snipctl("doctor", "--json")

    assert [check for check in checks(done).values() if check["state"] != "ok"] == []
    assert {*PROTECTIONS, *languages, "lua, pure", "javascript, pure"} <= set(checks(done))
    assert done.returncode == 0


def test_doctor_probes_through_python_when_shell_is_not_granted(start):
    done = start("[user root]\nlanguages = python\ntiers = read-only\n").snipctl("doctor", "--json")

    states = [checks(done)[name]["state"] for name in PROTECTIONS]
    assert states == ["ok"] * (len(PROTECTIONS) - 1) + ["untried"]


def test_doctor_finds_what_policy_has_broken(start):
    daemon = start(
        f"{MISSING}[language lua]\nstart = plain\ncommand = /usr/bin/false\n"
        "[tier read-only]\nmounts += /var/tmp\n[user root]\nlanguages = shell lua cobol\n"
    )

    done = daemon.snipctl("doctor")

    assert done.returncode == 1
    assert re.findall(r"^FAILED +(.*?)  ", done.stdout, re.M) == ["host files", "lua", "cobol"]
    assert "To mend it: get it\n" in done.stdout


def test_doctor_calls_every_shipped_runtime_that_is_absent_missing_and_passes(daemon, start):
    others = {language["name"] for language in daemon.ask(op="info").languages} - {"shell"}
    bare = start("".join(f"[language {name}]\nneeds = /absent\n" for name in others))

    done, text = bare.snipctl("doctor", "--json"), bare.snipctl("doctor")

    missing = {name: each for name, each in checks(done).items() if each["state"] == "missing"}
    assert set(missing) == others and all(each["mend"] for each in missing.values())
    assert (done.returncode, text.returncode, failed(done)) == (0, 0, {})
    assert re.search(r"\nmissing +ruby .*\n +To install it: sudo apt install ruby\n", text.stdout)
    assert text.stdout.endswith(f" 0 failed, 0 untried, {len(others)} missing\n")


def test_doctor_notices_that_acorn_is_missing_and_leaves_no_session(daemon, start):
    (profile,) = daemon.ask(op="policy", language="typescript", tier="read-only").profiles
    command = " ".join(rule["value"] for rule in profile["rules"] if rule["key"] == "session")
    lacking = start(
        f"[language typescript]\nsession = {command.replace('acorn.js', 'absent/acorn.js')}\n"
        "[user root]\nlanguages = typescript shell\n"
    )

    done = lacking.snipctl("doctor", "--json")

    found = checks(done)["typescript, session"]
    assert found["state"] == "missing" and "acorn.js" in found["detail"]
    assert found["mend"].startswith("sudo ") and "snipd-install-runtimes" in found["mend"]
    assert checks(done)["typescript"]["state"] == checks(done)["shell, session"]["state"] == "ok"
    assert done.returncode == 0 and lacking.ask(op="session_list").sessions == []


def test_doctor_fails_a_broken_session_runner(start):
    daemon = start("[language shell]\nsession = /usr/bin/false\n[user root]\nlanguages = shell\n")

    assert list(failed(daemon.snipctl("doctor", "--json"))) == ["shell, session"]


def test_doctor_does_not_fail_a_caller_who_has_no_room_for_a_session(start):
    daemon = start("[defaults]\nmax_sessions = 1\n[user root]\nlanguages = shell\n")
    daemon.shell("kept=1", session="mine")

    done = daemon.snipctl("doctor", "--json")

    assert done.returncode == 0 and checks(done)["shell, session"]["state"] == "untried"
    assert daemon.shell("echo $kept", session="mine").stdout == "1\n"


def test_doctor_passes_the_working_languages_that_an_administrator_added(start):
    compile_c = 'sh -c "cc -x c $0 -o /tmp/a && /tmp/a" {file}'
    added = {
        "empty-is-fine": ("command = perl {file}", "ok"),
        "needs-a-main": (f"extensions = c\ncommand = {compile_c}", "ok"),
        "borrows-mounts": ("extends = shell\nsession =\ncommand = perl {file}", "ok"),
        "unknown-and-needs-a-main": (f"command = {compile_c}", "untried"),
        "compiler-is-broken": ("extensions = cc\ncommand = cc -nostdinc -x c {file}", "failed"),
        "cannot-start": ('command = sh -c "absent $0" {file}', "failed"),
        "only-fails": ("command = /usr/bin/false", "failed"),
    }
    policy = "".join(f"[language {name}]\n{keys}\n" for name, (keys, _) in added.items())
    daemon = start(f"{policy}[user root]\nlanguages = {' '.join(added)}\n")

    found = checks(daemon.snipctl("doctor", "--json"))

    assert {name: found[name]["state"] for name in added} == {
        name: state for name, (_, state) in added.items()
    }


def test_doctor_finds_a_filter_that_lets_namespaces_be_made(start):
    daemon = start("[seccomp ordinary]\ndeny =\nallow += unshare\n[user root]\nlanguages = shell\n")

    assert list(failed(daemon.snipctl("doctor", "--json"))) == ["system calls"]


def test_doctor_opens_each_database(start, folder):
    for name, content in ("sound", b""), ("broken", b"not a database" * 99):
        (folder / name).mkdir()
        (folder / name / "a.db").write_bytes(content)
    policy = "[database {0}]\nengine = sqlite\npath = {1}/{0}/a.db\n"
    daemon = start(
        policy.format("sound", folder) + policy.format("broken", folder)
        + "[user root]\nlanguages = sql\n"
    )  # fmt: skip

    done = daemon.snipctl("doctor", "--json")

    assert checks(done)["database sound"]["state"] == "ok"
    assert list(failed(done)) == ["database broken"]


def test_doctor_believes_no_limit_that_it_did_not_see_hit(daemon, folder):
    def respond(request):
        return [daemon.ask(**request) if "op" in request else result()]

    with scripted(folder, respond) as lax:
        found = failed(lax.snipctl("doctor", "--json"))

    assert {"time limit", "CPU limit", "memory limit", "writable workspace", "python"} <= set(found)


def test_doctor_examines_the_host_when_the_daemon_is_down(folder):
    done = Endpoint(folder / "absent.sock").snipctl("doctor", "--json")

    assert done.returncode == 1 and list(failed(done)) == ["daemon"]
    assert "SNIP_SOCKET" in failed(done)["daemon"]["mend"]
    assert {"kernel", "user namespaces", "cgroup v2"} <= set(checks(done))


@pytest.mark.parametrize(
    "members, mend", [("nobody", "newgrp snip"), ("", "sudo usermod -aG snip nobody")]
)
def test_doctor_tells_a_stale_login_from_a_missing_membership(daemon, folder, members, mend):
    (folder / "group").write_text(f"snip:x:54321:{members}\n")
    client = shutil.copy(SNIPCTL, folder)
    # The group file is replaced only in a mount namespace of this command's own.
    script = """mount --bind "$0" /etc/group &&
        exec setpriv --reuid 65534 --regid 65534 --clear-groups "$1" doctor --json"""

    done = subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, folder / "group", client],
        env=daemon.env, capture_output=True,
    )  # fmt: skip

    assert done.returncode == 1 and mend in failed(done)["access"]["mend"]
