"""Policy files as people type them: `snipd --check`, and reloading."""

import re
import subprocess

import host
import pytest
from harness import ROOT, SNIPD, wait_until
from host import Sleeper

DATABASES = "[database a]\nengine = sqlite\npath = {}\n[database b]\nengine = sqlite\npath = {}\n"


@pytest.fixture
def check(tmp_path):
    def run(*texts):
        for n, text in enumerate(texts):
            (tmp_path / f"{n}.conf").write_bytes(text if isinstance(text, bytes) else text.encode())
        done = subprocess.run([SNIPD, "--check", "--policy-dir", tmp_path], capture_output=True)
        return done.returncode, done.stderr.decode().replace(f"{tmp_path}/", "")

    return run


def rules(daemon, language="shell", tier="read-only", **identity):
    (profile,) = daemon.ask(op="policy", language=language, tier=tier, **identity).profiles
    return {rule["key"]: rule for rule in profile["rules"]}


def limits(daemon, language="shell", tier="read-only"):
    return next(each for each in daemon.ask(op="info").languages if each["name"] == language)[
        "limits"
    ][tier]


def test_the_shipped_policy_is_clean(check):
    assert check() == (0, "")


@pytest.mark.parametrize("second, status", [("a/a.db", 0), ("ab/b.db", 0), ("a/b.db", 1)])
def test_two_databases_share_a_directory_only_if_they_are_one_file(check, second, status):
    assert check(DATABASES.format("/srv/a/a.db", f"/srv/{second}"))[0] == status


def test_the_manual_names_every_key():
    keys = re.findall(r'X\(\w+, "(\w+)"', (ROOT / "daemon/policy/keys.h").read_text())
    manual = (ROOT / "policy/snipd-policy.5.md").read_text()

    assert len(keys) > 60 and [key for key in keys if f"`{key}`" not in manual] == []


@pytest.mark.parametrize(
    "text",
    [
        "[tier read-only]\nmemory = 256M\ntimeout = 30s\n",
        "\ufeff[tier read-only]\r\nmemory = 256MiB\r\ntimeout = 30000ms",
        "  [ Tier  Read-Only ]  # mine\n\tMEMORY=256 MB ; less\n    Timeout : 0.5min\n\n\n",
        '; note\n[tier "read-only" Shell]\nmemory = 0.25g\ntimeout = 30 seconds\n#' + "x" * 9000,
        "[language shell]\nmemory = 1G\nmemory = 262144K\ntimeout = 30 s\nenv += A=" + "x" * 4000,
        "[tier read-only]\u00a0\n\u00a0 memory\u00a0= \"256M\"\ntimeout = '30\u00a0s'\n",
    ],
    ids=range(6),
)
def test_a_file_as_people_type_it_means_the_same(start, text):
    found = limits(start(text))

    assert (found["memory_mb"], found["timeout_ms"]) == (256, 30000)


@pytest.mark.parametrize(
    "text, line, cause",
    [
        ("[defaults]\nmemroy = 1G", 2, "did you mean 'memory'?"),
        ("[defaults]\nmax-memory = 1G", 2, "did you mean 'max_memory'?"),
        ("[teir x]\nmemory = 1G", 1, "did you mean 'tier'?"),
        ("[user root]\nmemory = 1G", 2, "belongs in [tier]"),
        ("memory = 1G", 1, "before any [section]"),
        ("[defaults\n", 1, "a heading is"),
        ("[tier]\n", 1, "takes one name"),
        ("[defaults]\nmemory", 2, "expected 'key = value'"),
        ("[defaults]\nmemory =", 2, "expected a size"),
        ("[defaults]\nmemory = 512", 2, "has no unit"),
        ("[defaults]\nmemory = 1,5G", 2, "not understood"),
        ("[defaults]\nmemory = -1G", 2, "not understood"),
        ("[defaults]\nmemory = 0M", 2, "not between 1 MiB"),
        ("[defaults]\nmemory = 99999999999999999999999G", 2, "not between"),
        ("[defaults]\nmemory += 1G", 2, "not a list"),
        ("[tier read-only shell]\nmemory = 4G", 2, "above max_memory"),
        ("[defaults]\ntimeout = 10", 2, "has no unit"),
        ("[defaults]\ntasks = 0", 2, "not between 1"),
        ("[defaults]\nworkspace = write", 2, "none, ro, rw"),
        ("[defaults]\nmounts = data", 2, "absolute"),
        ("[defaults]\nenv += A", 2, "NAME=value"),
        ('[defaults]\nenv += A="b', 2, "quote"),
        ("[defaults]\nworkspace_protect += ../x", 2, "relative"),
        ("[defaults]\nseccomp += extra", 2, "no seccomp 'extra'"),
        ("[defaults]\nseccomp =", 2, "needs a value for 'seccomp'"),
        ("[seccomp ordinary]\nallow += ptrase", 2, "system call"),
        ("[user root]\ntiers = readonly", 2, "did you mean 'read-only'?"),
        ("[user root]\ntiers.pyton = pure", 2, "did you mean 'python'?"),
        ("[tier readonly python]\nmemory = 1G", 1, "did you mean 'read-only'?"),
        ("[language tcl]\nextensions = tcl", 1, "needs a value for 'command'"),
        ("[language py]\ncommand = x", 1, "alias of 'python'"),
        ("[language ruby]\ntiers += pure\nstart = plain", 2, "wall"),
        ("[database sales]\nengine = sqlite", 1, "needs 'engine' and 'path'"),
        (DATABASES.format("/srv/a/a.db", "/srv/a/deep/b.db"), 3, "would see 'b'"),
        (DATABASES.format("/srv/a/a.db", "/srv/a/sock") + "role=r\ndbname=d", 3, "of its own"),
        ("[defaults]\nenv += A=" + "x" * 5000, 2, "longer than 4096"),
        ("[defaults]\rmemory = 1G\r", 1, "not CR"),
        ("[defaults]".encode("utf-16"), 1, "UTF-8"),
        (b"[defaults]\nenv += A=\xe9", 2, "UTF-8"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_mistake_is_reported_once_with_its_line(check, text, line, cause):
    status, said = check(text)

    assert status == 1 and said.startswith(f"0.conf:{line}: error: ") and cause in said
    assert said.count(": error: ") == 1


@pytest.mark.parametrize(
    "line, value",
    [
        ("env += V=a#b;c # d", "a#b;c"),
        ("env+:V=a:b=c\t;d", "a:b=c"),
        ("\fenv += V=" + "x" * 4000 + " # past the 200th byte", "x" * 4000),
        ("env += V=a\nenv +=#V=b", "a"),
    ],
    ids=range(4),
)
def test_a_value_ends_where_a_comment_starts(start, line, value):
    assert start(f"[defaults]\n{line}").shell('printf %s "$V"').stdout == value


def test_every_error_is_reported(check):
    _, said = check("[defaults]\na = 1\ntasks = x\n???\n", "[user root]\ntiers = gold\n")

    assert re.findall(r"\d\.conf:\d", said) == ["0.conf:2", "0.conf:3", "0.conf:4", "1.conf:2"]


@pytest.mark.parametrize(
    "texts, warning",
    [
        (
            ["[defaults]\ntasks = 5", "[defaults]\ntasks = 6"],
            "0.conf:2: warning: 'tasks' is shadowed by 1.conf:2",
        ),
        (
            ["[defaults]\nenv += A=1\nmounts += /a\nenv += B=1", "[defaults]\nenv = C=1"],
            "0.conf:4: warning: 'env' is shadowed by 1.conf:2",
        ),
        (["[language ruby]\nworkspace = none"], "'workspace' is shadowed by"),
        (["[language lua]\ntasks = 5", "[tier pure]\ntasks = 6"], "partly shadowed by 1.conf:2"),
        (["[user no-such-user]\ntiers = pure"], "there is no user 'no-such-user'"),
        (["[defaults]\nmax_files = 9\n[language ruby]\nmax_files = 8"], ""),
    ],
)
def test_a_drop_in_that_has_no_effect_gets_a_warning(check, texts, warning):
    status, said = check(*texts)

    assert status == 0 and warning in said and bool(said) == bool(warning)


def test_a_policy_directory_must_exist(tmp_path):
    done = subprocess.run([SNIPD, "--check", "--policy-dir", tmp_path / "x"], capture_output=True)

    assert done.returncode == 1 and b"No such file" in done.stderr


def test_the_narrower_section_wins_and_each_rule_names_its_line(start):
    daemon = start(
        "[tier read-only python]\nmemory = 400M\n[tier read-only]\nmemory = 300M\n"
        "[language python]\nmemory = 200M\n[defaults]\nmemory = 100M\n"
    )
    found = [
        rules(daemon, language, tier)["memory"]
        for tier in ("read-only", "workspace-write")
        for language in ("python", "shell")
    ]

    assert [(rule["value"], rule["rule"]) for rule in found] == [
        (f"{5 - n}00M", f"{daemon.policy_file}:{2 * n}") for n in range(1, 5)
    ]
    assert limits(daemon, "lua", "pure")["memory_mb"] == 64


def test_a_list_that_many_lines_extend_stays_apart_for_each_language(start):
    shared = "".join(f"env += SHARED_{n}=1\n" for n in range(100))
    daemon = start(
        f"[defaults]\n{shared}[language shell]\nenv += OWN=shell\n[language lua]\nenv += OWN=lua\n"
    )
    in_lua = "print(os.getenv('OWN'), os.getenv('SHARED_0'), os.getenv('SHARED_99'))"

    assert daemon.shell("echo $OWN; env | grep -c ^SHARED_").stdout == "shell\n100\n"
    assert daemon.ask(language="lua", code=in_lua).stdout == "lua\t1\t1\n"


def test_a_lowered_ceiling_takes_the_default_down(start):
    assert limits(start("[tier read-only]\nmax_timeout = 2s"))["timeout_ms"] == 2000


def test_a_reload_is_atomic(start):
    daemon = start("[defaults]\nenv += V=old")
    with daemon.connect() as connection:
        connection.ask(
            id=1, language="shell", code="echo; read -r; exit ${#V}", stream=True, stdin_open=True
        )
        wait_until(lambda: daemon.ask(op="status").pools[0]["parked"], "a parked sandbox")

        daemon.reload("[defaults]\nenv += V=newer\nmemory = lots")
        assert "50-test.conf:3: error" in daemon.log() and daemon.shell("echo $V").stdout == "old\n"
        daemon.reload("[defaults]\nenv += V=newer")
        assert {daemon.shell("echo $V").stdout for _ in range(5)} == {"newer\n"}
        assert connection.ask(op="stdin", id=1, eof=True).exit_code == len("old")


def test_a_reload_reaches_open_connections_and_queued_runs(start):
    daemon = start("[user 4001]\ntiers = read-only\nrun_quota = 1")
    with Sleeper(daemon, uid=4001) as running:
        running.connection.send(id=2, language="shell", code="")
        wait_until(lambda: daemon.ask(op="status").queued, "it to queue")
        daemon.reload("")

        assert running.connection.read().error.code == "forbidden"
        assert running.connection.ask(language="shell", code="").error.code == "forbidden"
        assert running.pid in host.living() and running.cancel().status == "cancelled"
