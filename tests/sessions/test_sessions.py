"""The daemon's side of sessions: whose they are, their order, their caps, and their loss."""

import host
import pytest
from harness import AMPLE_MS, SLOW, encode, wait_until
from host import LONG


def call(daemon, code, session="s", **fields):
    return daemon.python(code, session=session, **fields)


def states(daemon, **identity):
    return {
        each["name"]: each["state"] for each in daemon.ask(op="session_list", **identity).sessions
    }


def assert_lost_and_then_new(daemon, cause):
    lost, fresh = call(daemon, "print('ran')"), call(daemon, "print('x' in dir())")

    assert (lost.status, lost.exit_code, lost.session_state, lost.stdout) == (
        "error",
        1,
        "lost",
        "",
    )
    assert cause in lost.message and (fresh.session_state, fresh.stdout) == ("new", "False\n")


def test_a_session_outlives_connections_and_is_private_to_its_uid(start):
    daemon = start("[user 4001]\ntiers = read-only")
    first, second = call(daemon, "x = 1"), call(daemon, "x + 1")

    assert (first.session_state, second.session_state, second.stdout) == ("new", "kept", "2\n")
    assert (
        call(daemon, "x", uid=4001).session_state == call(daemon, "x", "S").session_state == "new"
    )
    assert daemon.ask(op="session_close", session="s", uid=4001).closed
    assert states(daemon) == {"s": "idle", "S": "idle"} and states(daemon, uid=4001) == {}
    assert "session_state" not in daemon.python("x")
    assert [record.get("session") for record in daemon.audit()] == ["s", "s", "s", "S", None]


def test_it_keeps_what_it_was_opened_with_and_refuses_anything_else(start, folder):
    daemon = start()
    opened = {
        "tier": "workspace-write",
        "workspace": str(folder),
        "memory_mb": 200,
        "database": "./a",
    }
    call(daemon, "import os", **opened)

    assert call(daemon, "open('made', 'w').write(os.environ['SNIP_DATABASE'])").status == "ok"
    assert call(daemon, "print(open('made').read())", **opened).stdout == f"{folder}/a\n"
    for field, value in {
        "language": "shell",
        "tier": "read-only",
        "workspace": str(folder.parent),
        "database": "./b",
    }.items():
        error = daemon.ask(**{"language": "python", "code": "", "session": "s", field: value}).error
        assert error.code == "bad_request" and f"opened with {field}" in error.message
    assert "200, which can only be raised" in call(daemon, "", memory_mb=199).error.message
    assert call(daemon, "os").session_state == "kept"


@pytest.mark.parametrize(
    "language, fields, cause",
    [
        ("ruby", {}, "no sessions"),
        ("js", {"tier": "pure"}, "no sessions"),
        ("python", {"session": "a b"}, "session must be"),
    ],
)
def test_a_session_that_cannot_be_is_refused(daemon, language, fields, cause):
    assert cause in daemon.run(language, "", **{"session": "s", **fields}).error.message


def test_calls_run_in_order(start):
    with start().connect() as connection:
        connection.send(language="python", code="seen = []", session="s", tier="workspace-write")
        for n in range(30):
            connection.send(language="python", code=f"seen.append({n}); len(seen)", session="s")

        assert [connection.read().stdout for _ in range(31)] == [""] + [
            f"{n + 1}\n" for n in range(30)
        ]


def test_files_are_placed_and_fetched_per_call_and_a_bad_one_loses_nothing(start):
    daemon = start()
    call(daemon, "x = 1", files={"a": encode(b"first")})

    assert call(daemon, "", files={"a/b": ""}).error.code == "bad_request"
    result = call(daemon, "x", files={"a": encode(b"2")}, fetch=["*"])
    assert (result.stdout, result.files, result.session_state) == ("1\n", {"a": b"2"}, "kept")


@pytest.mark.guest
def test_between_calls_it_is_frozen(start):
    daemon = start()
    name = f"spinner-{daemon.process.pid}"
    daemon.shell(
        f"(exec -a {name} bash -c 'until ((SECONDS > {LONG})); do :; done') &\n"
        f"until grep -qs ^{name} /proc/$!/cmdline; do :; done",
        session="s",
    )
    group = host.cgroups_of(*host.named(name))[""]
    wait_until(lambda: "frozen 1" in (group / "cgroup.events").read_text(), "it to freeze")
    used = (group / "cpu.stat").read_text().split()[1]

    assert (
        daemon.shell("sleep 0.2").status == "ok"
        and (group / "cpu.stat").read_text().split()[1] == used
    )
    assert daemon.shell("kill -0 $!", session="s").status == "ok"
    assert daemon.ask(op="session_close", session="s").closed
    wait_until(lambda: not host.named(name) and not group.exists(), "it to go")


def test_a_vanished_caller_interrupts_its_call_and_keeps_the_state(start):
    daemon = start()
    with daemon.connect() as connection:
        connection.ask(
            language="python", session="s", stream=True, code="x = 1\nwhile True: print(x)"
        )
    result = call(daemon, "x + 1")

    assert (result.stdout, result.session_state) == ("2\n", "kept")


def test_a_call_that_ignores_the_interrupt_is_killed(start):
    daemon = start("[defaults]\ninterrupt_timeout = 100ms")
    call(daemon, "x = 1")
    result = call(daemon, "import os; os.kill(os.getpid(), 19)", timeout_ms=AMPLE_MS)

    assert (result.status, result.session_state) == (
        "timeout",
        "lost",
    ) and "killed" in result.message
    assert call(daemon, "").session_state == "new"


@pytest.mark.guest
def test_running_out_of_memory_loses_it_and_a_call_queued_behind_does_not_run(start):
    daemon = start()
    with daemon.connect() as connection:
        connection.send(language="python", session="s", code="x = b'x' * (200 << 20)", memory_mb=64)
        connection.send(language="python", session="s", code="print('ran')")
        hog, behind = connection.read(), connection.read()

    assert (hog.status, hog.session_state) == ("memory_limit", "lost")
    assert (behind.status, behind.session_state, behind.stdout) == ("error", "lost", "")


@pytest.mark.parametrize("key", ["session_idle", "session_lifetime"])
def test_an_expired_session_never_passes_for_an_intact_one(start, key):
    daemon = start(f"[defaults]\n{key} = {SLOW}s")
    call(daemon, "x = 1")
    wait_until(lambda: states(daemon) == {"s": "lost"}, "it to expire")

    assert_lost_and_then_new(daemon, key)


@pytest.mark.parametrize("how", ["kill", "terminate"])
def test_nor_does_one_that_died_with_the_daemon(start, how):
    daemon = start()
    call(daemon, "x = 1")
    getattr(daemon.process, how)()
    daemon.process.wait()
    daemon.start()

    assert states(daemon) == {"s": "lost"}
    assert_lost_and_then_new(daemon, "restarted")


@pytest.mark.parametrize(
    "policy",
    [
        "[user root]\ntiers = pure",
        "[tier read-only]\nworkspace = none",
        "[seccomp ordinary]\ndeny += uname",
        "[defaults]\nmax_memory = 100M",
        "[defaults]\ntasks = 100",
        "[defaults]\nscratch = 100M",
    ],
)
def test_a_reload_that_takes_rights_away_ends_it(start, policy):
    daemon = start()
    call(daemon, "x = 1")
    daemon.reload("[defaults]\ntimeout = 20s\ncpus = 2")
    assert call(daemon, "x").session_state == "kept"

    daemon.reload(f"[defaults]\ncpus = 2\n{policy}")
    assert states(daemon) == {"s": "lost"}
    daemon.reload("")
    assert_lost_and_then_new(daemon, "policy")


def test_closing_ends_a_call_in_progress(start):
    daemon = start()
    with daemon.connect() as connection:
        connection.ask(
            language="python", session="s", stream=True, code="print(end='x')\nwhile True: pass"
        )
        assert (
            states(daemon) == {"s": "running"}
            and daemon.ask(op="session_close", session="s").closed
        )
        result = next(reply for reply in iter(connection.read, None) if "status" in reply)

    assert (result.status, result.session_state) == ("cancelled", "lost") and states(daemon) == {}
    assert not daemon.ask(op="session_close", session="s").closed


def test_a_session_that_is_closed_after_its_caller_vanished_is_forgotten(start):
    daemon = start()
    deaf = "import signal; signal.signal(2, signal.SIG_IGN); print(flush=True)\nwhile True: pass"
    with daemon.connect() as staying:
        with daemon.connect() as vanishing:
            vanishing.ask(language="python", code=deaf, session="s", stream=True)
        wait_until(lambda: staying.ask(op="status").connections == 1, "the caller to be missed")
        assert staying.ask(op="session_close", session="s").closed

    wait_until(lambda: states(daemon) == {}, "the session to be forgotten")
    assert call(daemon, "").session_state == "new"


@pytest.mark.parametrize("line", ["max_sessions = 2", "session_memory = 1200M"])
def test_policy_caps_a_callers_sessions(start, line):
    daemon = start(f"[defaults]\n{line}")

    assert call(daemon, "", "a").status == call(daemon, "", "b").status == "ok"
    assert f"{daemon.policy_file}:2" in call(daemon, "", "c").error.message
    daemon.ask(op="session_close", session="a")
    assert call(daemon, "", "c").session_state == "new"


def test_drafts_are_summed_apart_from_other_sessions_but_share_the_quota(start, folder):
    daemon = start(
        "[defaults]\nsession_memory = 200M\n[tier draft]\nsession_memory = 300M\n"
        "[user root]\nmemory_quota = 450M"
    )
    draft = {"tier": "draft", "workspace": str(folder)}

    assert call(daemon, "", "a", memory_mb=200, **draft).session_state == "new"
    assert "200 MiB of memory in all" in call(daemon, "", "b", memory_mb=201).error.message
    assert call(daemon, "", "b", memory_mb=100).session_state == "new"
    assert "300 MiB of memory in all" in call(daemon, "", "c", memory_mb=101, **draft).error.message
    assert call(daemon, "", "b", memory_mb=200).session_state == "kept"
    assert "quota" in call(daemon, "", "c", memory_mb=100, **draft).error.message


def test_a_drafts_default_memory_gives_way_on_a_small_machine(start, folder):
    machine = start().ask(op="status").reservable_bytes / 0.75
    daemon = start(f"[daemon]\nmemory_percent = {min(int(100 * (5 << 30) / machine), 75)}")
    draft = {"tier": "draft", "workspace": str(folder)}
    call(daemon, "", "small", memory_mb=64)

    assert call(daemon, "", "asked", memory_mb=4096, **draft).error.code in ("busy", "forbidden")
    states = [call(daemon, "", name, **draft).session_state for name in "aba"]
    assert states == ["new", "new", "kept"]
    limits = {each["name"]: each["memory_mb"] for each in daemon.ask(op="session_list").sessions}
    assert 512 <= limits["b"] <= limits["a"] < 4096


def test_sessions_and_runs_share_one_memory_quota(start):
    daemon = start("[user root]\nmemory_quota = 300M")
    call(daemon, "", "a", memory_mb=200)

    assert "leave 100 MiB" in daemon.python("", memory_mb=101).error.message
    assert "memory at 100 MiB" in daemon.python("b'x' * (150 << 20)").message
    with host.Sleeper(daemon, memory_mb=50) as run, daemon.connect() as connection:
        connection.send(language="python", code="", session="b", memory_mb=100)
        wait_until(lambda: daemon.ask(op="status").queued, "the session to wait for the run")
        run.cancel()
        assert connection.read().session_state == "new"
    assert daemon.python("").error.code == "forbidden"


@pytest.mark.parametrize("fate", ["replaced", "removed"])
def test_a_session_whose_workspace_is_no_longer_at_its_path_is_lost(start, folder, fate):
    daemon, workspace = start(), folder / "project"
    workspace.mkdir()
    call(daemon, "x = 1", workspace=str(workspace))
    (workspace / "added").touch()
    assert call(daemon, "import os; os.listdir()").stdout == "['added']\n"

    workspace.rename(folder / "old")
    if fate == "replaced":
        workspace.mkdir()
    assert_lost_and_then_new(daemon, "was removed or replaced")


def test_a_later_call_raises_its_memory_within_policy(start):
    daemon = start("[defaults]\nsession_memory = 400M\n")
    call(daemon, "", session="other", memory_mb=100)
    call(daemon, "x = 1", memory_mb=50)

    refused = call(daemon, "", memory_mb=301)
    grown = call(daemon, "y = b'y' * (120 << 20); x", memory_mb=200)
    listed = daemon.ask(op="session_list").sessions[1]
    hog = call(daemon, "z = b'z' * (120 << 20)")

    assert "400 MiB of memory in all" in refused.error.message and grown.stdout == "1\n"
    assert listed["memory_mb"] == 200 and 120 << 20 < listed["memory_bytes"] <= 200 << 20
    assert hog.message.endswith("memory_mb may be up to 300")


@pytest.mark.parametrize(
    "fields, words",
    [
        ({"checkpoint": "a", "session": None}, "checkpoint needs a session"),
        ({"background": True, "session": None}, "background needs a session"),
        ({"restore": "a"}, "no checkpoint 'a'; it has: none"),
        ({"checkpoint": "a b"}, "checkpoint must be a name"),
        ({"checkpoint": "a", "language": "shell"}, "a session of shell cannot go back"),
        ({"recover": True, "tier": "draft", "workspace": "/srv"}, "draft's files cannot go back"),
    ],
)
def test_what_a_session_cannot_do_is_refused_and_opens_none(start, fields, words):
    daemon = start()

    error = daemon.ask(**{"language": "python", "code": "", "session": "s", **fields}).error

    assert words in error.message and states(daemon) == {}


def test_a_language_that_cannot_go_back_says_so_and_ignores_recover(start):
    daemon = start()
    able = [each["name"] for each in daemon.ask(op="info").languages if each["checkpoints"]]

    result = daemon.shell("kill -9 $$", session="s", recover=True)

    assert able == ["python"] and result.session_state == "lost"
