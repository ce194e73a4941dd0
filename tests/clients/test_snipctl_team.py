"""snipctl as an administrator uses it on other people's work."""

import json
import pwd

import pytest
from harness import wait_until
from host import Sleeper
from prometheus_client.parser import text_string_to_metric_families
from snipctl_support import TROUBLE

ANN = pwd.getpwnam("nobody").pw_uid
POLICY = "[user nobody]\nlanguages = shell\ntiers = read-only\n[user 4002]\ntiers = read-only\n"


@pytest.fixture
def team(start):
    return start(POLICY)


def test_root_finds_a_run_in_status_and_cancels_it(team):
    with team.connect(uid=ANN) as connection:
        Sleeper(team, connection=connection).wait()
        number, user = team.snipctl("status").stdout.split("Runs:\n")[1].split("\n")[1].split()[:2]
        refused = team.snipctl("cancel", number, user=4002)
        assert (user, refused.returncode) == ("nobody", TROUBLE) and "not yours" in refused.stderr

        assert team.snipctl("cancel", number).returncode == 0
        result = connection.read()
        assert (result.status, result.run) == ("cancelled", int(number))


@pytest.mark.parametrize("words", [[], ["1", "2"], ["x"], ["1,\"a\":2"], ["9" * 30]])
def test_cancel_takes_one_number(daemon, words):
    done = daemon.snipctl("cancel", *words)

    assert done.returncode == TROUBLE and "snipctl cancel RUN" in done.stderr


def test_root_lists_and_closes_the_sessions_of_others(team):
    for uid in ANN, 4002:
        team.shell("true", session="work", uid=uid)

    def listed(*flags, **who):
        lines = team.snipctl("session", "list", *flags, **who).stdout.splitlines()
        return [line.split()[:2] for line in lines[1:]]

    assert listed("--all") == [["nobody", "work"], ["4002", "work"]]
    assert listed("--user", "nobody", user=ANN) == [["nobody", "work"]]
    assert listed("--user", "4002", user=4002) == [["4002", "work"]]
    assert "only root" in team.snipctl("session", "list", "--all", user=ANN).stderr
    assert team.snipctl("session", "close", "--user", "nobody", "work").returncode == 0
    assert team.shell("true", session="work", uid=ANN).session_state == "lost"


@pytest.mark.parametrize("command", ["policy", "languages", "databases"])
def test_root_sees_what_a_user_would(team, command):
    own = team.snipctl(command, "--json", user=ANN).stdout

    assert team.snipctl(command, "--json", "--user", "nobody").stdout == own
    assert "only root" in team.snipctl(command, "--user", "root", user=ANN).stderr


def test_a_user_with_no_language_is_not_an_empty_listing(team):
    assert "grants no language" in team.snipctl("languages", "--user", "daemon").stderr


def test_status_and_doctor_show_a_reload_that_failed(start):
    daemon = start("[user root]\nlanguages = shell\n")
    daemon.reload("[defaults]\ntasks = many\n")

    assert "reload FAILED" in daemon.snipctl("status").stdout
    done = daemon.snipctl("doctor", "--json")
    (check,) = (each for each in json.loads(done.stdout)["checks"] if each["name"] == "policy")
    assert done.returncode == 1 and f"{daemon.policy_file}:2: error: tasks" in check["detail"]


def test_prometheus_reads_the_metrics(team):
    def metrics():
        families = text_string_to_metric_families(team.snipctl("status", "--prometheus").stdout)
        samples = [each for family in families for each in family.samples]
        return {(each.name, *each.labels.values()): each.value for each in samples}

    team.shell("sleep 0.1")
    team.shell("exit 1")
    team.python("", uid=ANN)
    wait_until(lambda: metrics().get(("snipd_pool_parked", "shell", "read-only", "")), "a pool")

    found = metrics()
    assert found["snipd_runs_total", "ok"] == found["snipd_runs_total", "error"] == 1
    assert found["snipd_refusals_total", "forbidden"] == 1
    assert found["snipd_run_seconds_count",] == found["snipd_run_seconds_bucket", "+Inf"] == 2
    assert found["snipd_run_seconds_sum",] >= 0.1 and found["snipd_queued",] == 0
    buckets = [value for key, value in found.items() if key[0] == "snipd_queue_seconds_bucket"]
    assert buckets == sorted(buckets) and len(buckets) > 5
