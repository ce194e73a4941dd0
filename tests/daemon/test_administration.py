"""What root can see and stop, what others cannot, and what the audit log says of it."""

import grp
import os
import pwd

import pytest
from harness import AMPLE_MS, wait_until
from host import Sleeper, pinned

NOBODY = pwd.getpwnam("nobody")
ANN, BOB = NOBODY.pw_uid, 4002
POLICY = f"""
[group {grp.getgrgid(NOBODY.pw_gid).gr_name}]
languages = shell lua
tiers = read-only pure
[user {BOB}]
tiers = read-only
[database sales]
engine = sqlite
path = /srv/sales/sales.db
groups = {NOBODY.pw_gid}
"""
AS_ANN = {"uid": ANN, "gid": NOBODY.pw_gid}


@pytest.fixture
def team(start):
    return start(POLICY)


def events(daemon):
    return [record for record in daemon.audit() if "event" in record]


def running(daemon, **identity):
    def found():
        runs = daemon.ask(op="status", **identity).runs
        return [run for run in runs if run["state"] == "running"]

    return wait_until(found, "a run")


def test_status_the_result_and_the_record_give_a_run_one_number(team):
    first = team.shell("true").run
    with team.connect(**AS_ANN) as connection:
        run = Sleeper(team, connection=connection).wait()
        (listed,) = running(team)
        result = run.cancel()

    record = team.audit()[-1]
    assert listed["run"] == result.run == record.run == first + 1
    assert (record.user, team.audit()[0].user) == ("nobody", "root")


def test_root_cancels_any_run_and_others_only_their_own(team):
    with team.connect(**AS_ANN) as connection:
        run = Sleeper(team, connection=connection).wait()
        number = running(team)[0]["run"]
        assert team.ask(op="run_cancel", run=number, uid=BOB) == {"cancelled": False}
        assert run.started() and events(team) == []

        assert team.ask(op="run_cancel", run=number) == {"cancelled": True}
        result = connection.read()
        assert (result.status, result.message) == ("cancelled", "cancelled by an administrator")
        assert team.ask(op="run_cancel", run=number) == {"cancelled": False}

        Sleeper(team, connection=connection).wait()
        assert team.ask(op="run_cancel", run=number + 1, **AS_ANN).cancelled
        assert connection.read().message == "cancelled"

    seen = [(each.event, each.uid, each.owner, each.run) for each in events(team)]
    assert seen == [("run_cancel", 0, ANN, number), ("run_cancel", ANN, ANN, number + 1)]


def test_one_number_cancels_all_the_cases_of_a_request(team):
    with team.connect(uid=BOB) as connection:
        connection.send(language="shell", code="sleep 0.2", cases=[{}] * 5000)
        number = running(team)[0]["run"]
        wait_until(lambda: len(team.audit()) > 2, "some cases to end")
        assert team.ask(op="run_cancel", run=number).cancelled
        result = connection.read()

    assert (result.status, result.run) == ("cancelled", number)
    assert {case["verdict"] for case in result.cases} <= {"accepted", "skipped"}
    assert {record.run for record in team.audit()} == {number}


def test_root_cancels_a_run_whose_results_wait_for_a_reader(start):
    # A front's memory grows with the slots.
    daemon = start(POLICY + "[daemon]\nfront_memory = 64M\nslots_per_cpu = 4\n", wrapper=pinned())
    request = {"language": "shell", "code": "head -c 20M /dev/zero >a; read", "fetch": ["a"]}

    def left_waiting():
        status = daemon.ask(op="status")
        ended = [] if status.running else [run for run in status.runs if run["state"] == "running"]
        return [run["run"] for run in ended if run["age_ms"] > AMPLE_MS]

    with daemon.connect(uid=BOB) as deaf:
        # None starts once a result waits, so all must have started before the first ends.
        for each in range(3):
            deaf.send(id=each, stdin_open=True, **request)
        wait_until(lambda: daemon.ask(op="status").running == 3, "all to start")
        deaf.send_raw(b"".join(b'{"op":"stdin","id":%d,"eof":true}\n' % each for each in range(3)))
        number = wait_until(left_waiting, "results to wait")[0]
        assert daemon.ask(op="run_cancel", run=number).cancelled
        assert number not in [run["run"] for run in daemon.ask(op="status").runs]
        outcomes = {each.run: each.get("message") for each in (deaf.read() for _ in range(3))}

    assert outcomes.pop(number) == "cancelled by an administrator"
    assert set(outcomes.values()) == {None}


def test_a_call_says_that_root_closed_its_session(team):
    with Sleeper(team, uid=BOB, session="work") as call:
        assert team.ask(op="session_close", session="work", user=BOB).closed
        result = call.connection.read()

    assert (result.message, result.session_state) == ("cancelled by an administrator", "lost")


def test_root_lists_and_closes_any_session_and_its_owner_is_told(team):
    team.shell("x=1", session="work", **AS_ANN)
    team.shell("x=2", session="work", uid=BOB)

    def owners(**fields):
        return [each["uid"] for each in team.ask(op="session_list", **fields).sessions]

    assert (owners(), owners(all=True), owners(user="nobody")) == ([], [ANN, BOB], [ANN])
    assert owners(user=BOB) == owners(uid=BOB) == owners(uid=BOB, user=BOB) == [BOB]
    assert team.ask(op="status").sessions == 2
    assert team.ask(op="session_close", session="work", user="nobody").closed

    told = team.shell("echo $x", session="work", **AS_ANN)
    assert told.session_state == "lost" and "an administrator closed it" in told.message
    assert team.shell("echo $x", session="work", uid=BOB).stdout == "2\n"
    (event,) = events(team)
    assert (event.event, event.user) == ("session_close", "root")
    assert (event.owner, event.session) == (ANN, "work")


def test_only_root_may_name_another_user(team):
    team.shell("x=1", session="work", **AS_ANN)
    for request in (
        {"op": "session_list", "all": True},
        {"op": "session_list", "user": ANN},
        {"op": "session_close", "session": "work", "user": "nobody"},
        {"op": "policy", "user": "root"},
        {"op": "info", "user": 0},
        {"op": "info", "user": "no-such-user"},
    ):
        error = team.ask(uid=BOB, **request).error
        assert error.code == "forbidden" and "only root" in error.message

    assert team.shell("echo $x", session="work", **AS_ANN).stdout == "1\n"


def test_root_sees_a_users_policy_and_databases_as_that_user_would(team):
    for op in "policy", "info":
        assert team.ask(op=op, user="nobody") == team.ask(op=op, **AS_ANN) != team.ask(op=op)
        assert team.ask(op=op, user=BOB) == team.ask(op=op, uid=BOB)

    assert [each["name"] for each in team.ask(op="info", user=ANN).databases] == ["sales"]
    assert team.ask(op="info", user=BOB).databases == []


@pytest.mark.parametrize("request_, words", [
    ({"op": "info", "user": "no-such-user"}, "there is no user 'no-such-user'"),
    ({"op": "info", "user": 2**32 - 1}, "there is no user"),
    ({"op": "info", "user": 2**32}, "there is no user"),
    ({"op": "info", "user": -1}, "a uid, or a name"),
    ({"op": "info", "user": ""}, "a uid, or a name"),
    ({"op": "session_list", "user": 1, "all": True}, "not both"),
    ({"op": "run_cancel"}, "run is missing"),
    ({"op": "run_cancel", "run": "7"}, "whole number"),
    ({"language": "shell", "code": "", "user": "nobody"}, "no field 'user'"),
    ({"language": "shell", "code": "", "run": 1}, "no field 'run'"),
], ids=range(10))  # fmt: skip
def test_a_bad_request_of_roots_names_the_cause(daemon, request_, words):
    error = daemon.ask(**request_).error

    assert error.code == "bad_request" and words in error.message


def test_a_user_or_group_may_have_a_default_tier(start):
    daemon = start(
        "[group 4100]\ntiers = pure read-only workspace-write\ndefault_tier = pure\n"
        "[user 4001]\ndefault_tier = workspace-write\n[user 4003]\ndefault_tier = draft\n"
    )

    def tier(uid, language, **fields):
        return daemon.run(language, "", uid=uid, groups=(4100,), **fields).tier

    assert [tier(uid, "lua") for uid in (4001, 4002)] == ["workspace-write", "pure"]
    assert tier(4002, "lua", tier="read-only") == daemon.run("lua", "").tier == "read-only"
    # A default grants nothing, and gives way where it cannot be used.
    assert tier(4002, "shell") == tier(4003, "shell") == "read-only"
    info = daemon.ask(op="info", uid=4002, groups=(4100,))
    assert {each["name"]: each["default_tier"] for each in info.languages}["lua"] == "pure"


def test_a_refusals_record_has_its_reason_and_no_code(team):
    team.python("", **AS_ANN)
    team.shell("", timeout="5s")
    team.shell("", cases=[{}], checker={"language": "python", "code": "canary canary"})
    team.shell("", uid=4999)

    reasons = [record.reason for record in team.audit() if "reason" in record]
    assert reasons[0] == "language denied: python; lua, shell"
    assert reasons[1].startswith("unknown field 'timeout'")
    assert reasons[2] == "the checker does not compile"
    assert reasons[3].startswith("uid 4999 has no access")
    assert "user" not in team.audit()[-1]


def test_a_reload_is_recorded_and_a_failed_one_shows_until_the_next(team):
    team.reload(POLICY + "[defaults]\ntasks = many\n")
    own, others = team.ask(op="status"), team.ask(op="status", uid=BOB)
    assert own.reload_failed and others.reload_failed and "reload_error" not in others
    assert own.reload_error.startswith(f"{team.policy_file}:12: error: tasks")

    team.reload(POLICY)
    status = team.ask(op="status")
    assert not status.reload_failed and "reload_error" not in status and status.reloads == 1
    seen = [(each.event, each.status, each.pid, each.get("reason")) for each in events(team)]
    pid = os.getpid()
    assert seen == [("reload", "failed", pid, own.reload_error), ("reload", "done", pid, None)]
