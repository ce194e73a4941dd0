"""Who may run what, and what an administrator sees of it."""

import hashlib
import os
import re

import pytest
from harness import wait_until
from host import Sleeper

RO, RW = "read-only", "workspace-write"


def granted(daemon, **identity):
    """Which of four pairs the caller can really run. `info` must agree."""
    pairs = {(language, tier) for language in ("python", "shell") for tier in (RO, RW)}
    with daemon.connect(uid=4001, **identity) as connection:
        info = connection.ask(op="info")
        if "error" in info:
            return set()
        runs = {
            pair
            for pair in pairs
            if "status" in connection.ask(language=pair[0], tier=pair[1], code="")
        }
    assert runs == pairs & {
        (each["name"], tier) for each in info.languages for tier in each["tiers"]
    }
    return runs


def test_a_stranger_gets_one_line_that_says_how_to_get_access(start):
    daemon = start()
    with daemon.connect(uid=4001) as connection:
        error = connection.read().error
        assert connection.lines.read() == b""

    assert error.code == "forbidden" and "usermod -aG snip" in error.message
    assert daemon.ask(op="status").leased_ids == 1  # root's front, and none for the stranger


@pytest.mark.parametrize(
    "policy, identity, expected",
    [
        (f"[user 4001]\nlanguages = py\ntiers = {RO}", {}, {("python", RO)}),
        (
            f"[user 4001]\ntiers = {RO} {RW}\ntiers.sh = {RO}",
            {},
            {("python", RO), ("python", RW), ("shell", RO)},
        ),
        (
            f"[user 4001]\ntiers = {RO}, {RW}\n"
            f"[language python]\ntiers = {RO}\n[language shell]\ntiers = {RW}",
            {},
            {("python", RO), ("shell", RW)},
        ),
        (f"[group 70]\nlanguages = shell\ntiers = {RO}", {"gid": 70}, {("shell", RO)}),
        (f"[group 70]\nlanguages = shell\ntiers = {RO}", {"groups": [69, 70]}, {("shell", RO)}),
        (f"[group 70]\nlanguages = shell\ntiers = {RO}", {"groups": [69]}, set()),
        (
            f"[group 70]\nlanguages = shell\ntiers = {RO}\n"
            f"[group 71]\nlanguages = python\ntiers = {RW}",
            {"groups": [70, 71]},
            {("shell", RO), ("python", RW)},
        ),
        (
            f"[group 70]\ntiers = {RO}\ntiers.shell = {RW}\n[user 4001]\ntiers = {RO}",
            {"gid": 70},
            {("shell", RO), ("python", RO)},
        ),
        (
            f"[group 70]\nlanguages = shell\ntiers = {RO}\n"
            f"[group 71]\nrun_quota = 9\n[user 4001]\ntiers += {RW}",
            {"groups": [70, 71]},
            {("shell", RO), ("shell", RW)},
        ),
        (f"[group 70]\ntiers = {RO}\n[user 4001]\ntiers =", {"gid": 70}, set()),
        (f"[user 4001]\nlanguages += py\ntiers = {RO}", {}, {("python", RO)}),
        (f"[group 70]\nlanguages += sh\ntiers = {RO}", {"gid": 70}, {("shell", RO)}),
        (
            f"[group 70]\ntiers = {RO}\n[user 4001]\nlanguages += sh",
            {"gid": 70},
            {("shell", RO), ("python", RO)},
        ),
    ],
    ids=range(13),
)
def test_groups_unite_and_a_user_section_overrides_them(start, policy, identity, expected):
    assert granted(start(policy), **identity) == expected


def test_rights_belong_to_a_connection_not_to_its_uid(start):
    daemon = start(f"[group 70]\ntiers = {RO}\n[group 71]\ntiers = {RW}")
    with daemon.connect(uid=4001, gid=71) as writer:
        assert writer.ask(language="shell", code="", tier=RW).status == "ok"
        assert daemon.shell("", tier=RW, uid=4001, gid=70).error.code == "forbidden"
        assert "default tier" in writer.ask(language="shell", code="").error.message


def test_policy_shows_the_callers_own_grants_and_profiles(start):
    daemon = start(f"[group 70]\nlanguages = lua\ntiers = {RW}\n[user 4001]\ntiers = {RO}")
    policy = daemon.ask(op="policy", uid=4001, gid=70)

    assert policy.access == [
        {"key": "languages", "value": "lua", "rule": f"{daemon.policy_file}:2"},
        {"key": "tiers", "value": RO, "rule": f"{daemon.policy_file}:5"},
    ]
    assert [(profile["language"], profile["tier"]) for profile in policy.profiles] == [("lua", RO)]


def test_status_shows_the_runs_of_others_to_root_only(start):
    daemon = start(f"[group 70]\ntiers = {RO}")
    with Sleeper(daemon, connection=daemon.connect(uid=4001, gid=70)):
        seen = {
            uid: [run["uid"] for run in daemon.ask(op="status", uid=uid, gid=70).runs]
            for uid in (0, 4001, 4002)
        }

    assert seen == {0: [4001], 4001: [4001], 4002: []}


def test_a_run_has_one_record_with_no_code_or_output(start, folder):
    daemon, code = start(), "echo a-secret; unshare -U true"
    daemon.run("sh", code, workspace=str(folder))
    (record,) = daemon.audit()

    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", record.pop("time"))
    assert all(
        record.pop(name) > 0 for name in ("duration_ms", "queue_ms", "cpu_ms", "memory_peak_bytes")
    )
    assert record.pop("cpu_wait_ms") >= 0
    assert [denial["what"] for denial in record.pop("denials")] == ["unshare"]
    assert record == {
        "run": 1,
        "uid": 0,
        "user": "root",
        "pid": os.getpid(),
        "status": "error",
        "exit_code": 1,
        "language": "shell",
        "tier": RO,
        "workspace": str(folder),
        "code_sha256": hashlib.sha256(code.encode()).hexdigest(),
    }
    assert daemon.audit_file.stat().st_mode & 0o077 == 0


def test_every_refusal_and_every_abandoned_run_has_a_record(start):
    daemon = start()
    daemon.ask(op="info", uid=4001)
    daemon.ask(nonsense=1)
    daemon.run("cobol", "")
    with Sleeper(daemon):
        pass
    wait_until(lambda: len(daemon.audit()) == 4, "the records")

    assert [(record.uid, record.status) for record in daemon.audit()] == [
        (4001, "forbidden"),
        (0, "bad_request"),
        (0, "unknown_language"),
        (0, "cancelled"),
    ]
    assert daemon.ask(op="status").refusals == {
        "forbidden": 1,
        "bad_request": 1,
        "unknown_language": 1,
    }


def test_a_callers_text_cannot_forge_a_record(start):
    daemon, forged = start(), '/x","uid":7}\n{"uid":7,"a":"\x1b[2J\\'
    daemon.shell("", workspace=forged)
    (record,) = daemon.audit()

    assert (record.uid, record.workspace) == (0, forged)
    assert "\x1b" not in daemon.audit_file.read_text() + daemon.log()


def test_the_audit_log_is_opened_again_on_sighup(start):
    daemon = start()
    daemon.shell("exit 1")
    rotated = daemon.audit_file.rename(daemon.dir / "rotated")
    daemon.reload("[defaults]\nbroken")
    daemon.shell("exit 2")

    assert [record.get("exit_code") for record in daemon.audit()] == [None, 2]
    assert rotated.read_text().count("\n") == 1


def test_a_full_disk_loses_records_loudly_and_runs_go_on(start):
    daemon = start(args=["--audit-log", "/dev/full"])

    assert [daemon.shell("").status for _ in range(2)] == ["ok", "ok"]
    assert daemon.log().count("audit records are being lost") == 1
    assert daemon.ask(op="status").audit_records_lost == 2
