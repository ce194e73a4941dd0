"""What each key changes. Keys of one subject, such as sessions, are tested with that subject."""

import subprocess

import host
import pytest
from harness import ROOT
from host import denied, rule_text


@pytest.mark.parametrize(
    "line, code, printed",
    [
        ("memory = 100M", "echo $SNIP_MEMORY_MB", "100"),
        ("cpus = 1.5", "echo $SNIP_CPUS $OMP_NUM_THREADS", "2 2"),
        ("open_files = 77", "ulimit -Hn", "77"),
        ("pending_signals = 33", "ulimit -Hi", "33"),
        ("locked_memory = 8K", "ulimit -Hl", "8"),
        ("message_queues = 2K", "ulimit -Hq", "2048"),
        ("inotify_instances = 2", "cat /proc/sys/user/max_inotify_instances", "2"),
        ("inotify_watches = 9", "cat /proc/sys/user/max_inotify_watches", "9"),
        ("scratch = 3M", "df --output=size /tmp | tail -1", "3072"),
        ("env += A='b c' D=e,f", "echo $A $D", "b c e,f"),
        ("path = /bin", "echo $PATH", "/bin"),
        ("system += /etc/debian_versio?", "ls /etc/debian_version", "/etc/debian_version"),
        ("mounts = /usr/bin:/opt/tools", "ls /opt/tools/bash", "/opt/tools/bash"),
        ("command = bash -u {file}", "echo $-", "huB"),
        ("start = plain", "tr '\\0' ' ' </proc/$$/environ | grep -c LD_PRELOAD", "0"),
    ],
)
def test_a_key_changes_what_a_run_sees_in_its_own_section_only(start, line, code, printed):
    daemon = start(f"[tier read-only shell]\n{line}")

    assert daemon.shell(code).stdout.strip() == printed
    assert daemon.shell(code, tier="workspace-write").stdout.strip() != printed


@pytest.mark.parametrize(
    "line, code, status",
    [
        ("timeout = 200ms", "sleep 0.6", "timeout"),
        ("cpu_limit = 100ms", "until ((SECONDS > 2)); do :; done", "cpu_limit"),
        ("memory = 16M", "head -c 40M /dev/zero >big", "memory_limit"),
        ("tasks = 2", "python3 -Sc 'import os; os.fork()'; exit", "error"),
        ("scratch = 1M", "head -c 2M /dev/zero >big", "error"),
        ("max_output = 100B", "seq 100", "ok"),
    ],
)
def test_a_limit_that_is_hit_names_its_line_and_changing_that_line_lifts_it(
    start, line, code, status
):
    daemon = start(f"[tier read-only]\n{line}")
    result = daemon.shell(code)

    assert result.status == status and denied(result) == {
        line.split()[0]: f"{daemon.policy_file}:2"
    }
    daemon.reload("")
    assert daemon.shell(code).status == "ok" and "denials" not in daemon.shell("seq 100")


@pytest.mark.parametrize(
    "line, field, most",
    [
        ("max_timeout = 2min", "timeout_ms", 120000),
        ("max_memory = 600M", "memory_mb", 600),
        ("cpu_limit = 1s", "cpu_limit_ms", 1000),
    ],
)
def test_a_ceiling_refuses_rather_than_clamps(start, line, field, most):
    daemon = start(f"[language shell]\n{line}")

    assert daemon.shell("", **{field: most}).status == "ok"
    assert f"{daemon.policy_file}:2" in daemon.shell("", **{field: most + 1}).error.message


def test_max_code_and_the_pure_tiers_caps(start):
    daemon = start("[tier pure]\nmax_code = 60B\nmax_output_lines = 2\nmax_value = 5B")
    lines = daemon.run("lua", "print(1) print(2) print(3) emit(12345)", tier="pure")

    assert (lines.stdout, lines.value) == ("1\n2\n", 12345) and "max_output_lines" in denied(lines)
    assert daemon.run("lua", "emit(123456)", tier="pure").status == "error"
    assert daemon.run("lua", "-" * 61, tier="pure").error.code == "too_large"


def test_start_timeout_bounds_a_runtime_that_never_gets_ready(start):
    daemon = start("[language shell]\nstart = runner\ncommand = sleep 30\nstart_timeout = 200ms")

    assert "wait for the sandbox" in daemon.shell("").error.message


def test_a_runtime_that_dies_at_once_is_quoted(start):
    daemon = start("[language shell]\nstart = runner\ncommand = bash --no-such-option")
    message = daemon.shell("").error.message

    assert "before it was ready" in message and "\n" not in message and "bash" in message


@pytest.mark.parametrize("line", ["command = no-such-ruby", "needs = /usr/no-such-ruby"])
def test_a_missing_runtime_says_how_to_install_it_and_the_rest_work(start, line):
    daemon = start(f"[language ruby]\n{line}\ninstall = gem up, please")
    error = daemon.run("ruby", "").error
    ruby = next(each for each in daemon.ask(op="info").languages if each["name"] == "ruby")

    assert (
        error.code == "unavailable"
        and "no-such-ruby. To install it: gem up, please" in error.message
    )
    assert (ruby["available"], ruby["install"]) == (False, "gem up, please")
    assert daemon.shell("").status == "ok"


def test_root_replaces_the_system_that_a_run_sees(start, folder):
    (folder / "usr/bin").mkdir(parents=True)
    source = '#include <stdio.h>\nint main() { puts(fopen("/usr/lib", "r") ? "host" : "own"); }'
    subprocess.run(
        ["cc", "-static", "-xc", "-", "-o", folder / "usr/bin/only"],
        input=source.encode(),
        check=True,
    )
    daemon = start(f"[language only]\ncommand = only\nroot = {folder}")

    assert daemon.run("only", "").stdout == "own\n"


def test_a_forbidden_call_is_named_once_and_changing_its_line_lifts_it(start):
    daemon = start("[seccomp strict]\ndeny = uname\n[tier read-only]\nseccomp += strict")
    result = daemon.shell("uname; uname; echo goes on")

    assert result.stdout == "goes on\n" and result.stderr.count("Operation not permitted") == 2
    assert result.denials == [
        {"kind": "syscall", "what": "uname", "rule": f"{daemon.policy_file}:2"}
    ]
    daemon.reload("[seccomp strict]\ndeny =\n[tier read-only]\nseccomp += strict")
    assert daemon.shell("uname").stdout == "Linux\n"


@pytest.mark.parametrize(
    "key, errno, listed", [(None, 1, True), ("absent", 38, False), ("allow", 9, False)]
)
def test_a_call_in_no_list_points_at_the_seccomp_key(start, key, errno, listed):
    daemon = start(f"[seccomp ordinary]\n{key} += process_madvise" if key else "")
    result = daemon.python(
        "import ctypes as c; l = c.CDLL(None, use_errno=True)\n"
        "l.syscall(440, -1, 0, 0, 0, 0); print(c.get_errno())"
    )

    assert result.stdout == f"{errno}\n"
    assert [rule_text(rule) for rule in denied(result).values()] == ["seccomp = ordinary"] * listed


def test_a_million_forbidden_calls_grow_nothing_and_spare_a_neighbour(start, pytestconfig):
    """A tenth of them, except with ALL=1: a busy machine takes over a minute for the whole."""
    daemon, count = start(), 1000000 if pytestconfig.option.all else 100000
    code = (
        "import ctypes; f = ctypes.CDLL(None).chroot; print(flush=True)\n"
        f"exit(sum(f(b'/') for _ in range({count})) != -{count})"
    )
    with daemon.connect() as connection:
        connection.ask(language="python", code=code, stream=True, timeout_ms=60000)
        assert daemon.shell("echo fine").stdout == "fine\n"
        before = host.status_of(daemon.process.pid)
        result = next(reply for reply in iter(connection.read, None) if "status" in reply)
    after = host.status_of(daemon.process.pid)

    assert result.status in ("ok", "timeout") and set(denied(result)) - {"timeout"} == {"chroot"}
    assert int(after["voluntary_ctxt_switches"]) - int(before["voluntary_ctxt_switches"]) < 200
    assert int(after["RssAnon"].split()[0]) - int(before["RssAnon"].split()[0]) < 2048
    assert daemon.ask(op="status").denials[0]["count"] == 1


@pytest.mark.parametrize("key", ["front_seccomp", "init_seccomp"])
def test_the_helpers_filters_come_from_policy(start, key):
    daemon = start(f"[daemon]\n{key} = helper")
    with daemon.connect() as connection:
        connection.send(language="shell", code="echo ran")
        try:
            assert b"ran" not in connection.lines.readline()
        except ConnectionResetError:
            assert key == "front_seccomp"
    daemon.log_file.write_text("")


def test_a_new_tier_needs_a_language_and_a_grant(start, folder):
    tier = "[tier roomy]\nmemory = 1G\nworkspace = rw\n"
    daemon = start(tier + "[user root]\ntiers += roomy")
    assert daemon.shell("", tier="roomy").error.code == "forbidden"

    daemon.reload(
        tier + "[user root]\ntiers += roomy\n[language shell]\ntiers += roomy\ndefault_tier = roomy"
    )
    result = daemon.shell("echo $SNIP_MEMORY_MB >made", workspace=str(folder))
    assert result.tier == "roomy" and (folder / "made").read_text() == "1024\n"
    assert "no databases" in daemon.shell("", database="./x.db").error.message


def test_an_engine_inherits_from_the_language_that_it_extends(start):
    daemon = start(
        "[language script]\nengine = posix\nenv += FROM=parent\nformats = terse\n"
        "[language posix]\nextends = script\ncommand = sh {file}\n"
    )
    result = daemon.run("script", "echo $FROM $SNIP_FORMAT", format="terse")

    assert (result.language, result.stdout) == ("script", "parent terse\n")


def recipe(name):
    """An indented block of the manual, whose first line names a drop-in."""
    manual = (ROOT / "policy/snipd-policy.5.md").read_text()
    return manual.split(f"    # /etc/snipd/policy.d/{name}\n")[1].split("\n\n")[0]


def test_the_recipe_for_a_new_language(start):
    daemon = start(recipe("50-sed.conf") + "\n" + recipe("50-fortran.conf"))

    assert daemon.run("GSED", "s/a+/42/", stdin="aa\n").stdout == "42\n"


def test_the_recipe_for_python_with_a_venv(start, folder):
    venv = folder / "venv"
    subprocess.run(
        ["/usr/bin/python3", "-m", "venv", "--without-pip", "--system-site-packages", venv],
        check=True,
    )
    (next(venv.glob("lib/*/site-packages")) / "extra.py").write_text("ANSWER = 42")
    daemon = start(recipe("50-venv.conf").replace("/opt/analysis", str(venv)))
    code = "import sys, extra; print(extra.ANSWER, sys.prefix)"

    for fields in ({}, {"env": {"PYTHONHASHSEED": "1"}}, {"session": "s"}):
        assert daemon.python(code, **fields).stdout == f"42 {venv}\n"
    assert daemon.shell(f"ls {venv}").status == "error"


@pytest.mark.parametrize(
    "name, engine", [("a.db", "sqlite"), ("a.duckdb", "duckdb"), ("a.x", "duckdb")]
)
def test_a_database_files_ending_says_which_engine_opens_it(start, name, engine):
    daemon = start("[language duckdb]\nopens += .x")
    fields = {"database": f"./{name}", "files": {name: ""}}
    url = daemon.shell("echo $SNIP_DATABASE_URL", **fields).stdout
    sql = daemon.run("sql", "select sqlite_version()", **fields)

    assert url == f"{engine}:////snip/files/{name}\n"
    assert (sql.status == "ok") == (engine == "sqlite")
