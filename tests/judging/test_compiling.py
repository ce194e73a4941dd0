"""The keys `compile`, `prepare` and `watch`, with a compiler that is a shell script."""

import time

import host
import pytest
from harness import AMPLE_MS, PATIENCE, Daemon, encode, wait_until

NOBODY = 65534
# The snippet is the compiler's script, and what that prints is the program.
TOY = """
[language toy]
compile = bash -c 'set -o pipefail; (echo "#!/bin/bash"; bash {file}) > {program}'
command = {program}
watch = /usr/share/doc/bash
[user 65534]
tiers = read-only
"""
STAMP = "echo echo $(cat /proc/sys/kernel/random/uuid)\n"


@pytest.fixture(scope="module")
def toy():
    daemon = Daemon(TOY)
    yield daemon
    daemon.stop()


def test_the_compiler_has_its_own_sandbox_and_limits(toy):
    code = """
touch /tmp/compiled; head -c 100M /dev/zero > /tmp/large; echo warned >&2; echo $# $(cat) >&2
echo beside > /snip/code/.more
echo "ls /tmp; cat /snip/code/.more header; echo $WORD \\$1 \\$(cat)"
"""
    files = {"header": encode(b"sent\n")}

    result = toy.run(
        "toy", code, memory_mb=32, args=["a"], stdin="b", env={"WORD": "w"}, files=files
    )

    assert (result.status, result.stdout, result.stderr) == ("ok", "beside\nsent\nw a b\n", "")
    assert result.compile["stderr"] == "warned\n0\n" and result.compile["cached"] is False
    assert result.memory_peak_bytes < 32 << 20


def test_the_compilers_time_is_not_the_programs(toy):
    result = toy.run("toy", f"sleep {AMPLE_MS * 1.2 / 1000}; echo true", timeout_ms=AMPLE_MS)

    assert result.status == "ok" and result.compile["duration_ms"] > AMPLE_MS


def test_an_error_has_the_compilers_code_and_words_and_is_kept(toy):
    first, again = (toy.run("toy", "echo no good >&2; exit 7", cases=[{}]) for _ in range(2))

    assert (first.status, first.exit_code, first.stderr) == ("compile_error", 7, "no good\n")
    assert (first.passed, first.cases) == (0, [{"verdict": "skipped"}])
    assert (again.compile["status"], again.compile["cached"]) == ("error", True)


def test_a_timeout_names_its_field_and_is_not_kept(toy):
    code = "sleep 0.5; echo echo made it"

    late = toy.run("toy", code, compile_timeout_ms=50)

    assert (late.status, late.exit_code) == ("compile_error", 124)
    assert late.compile["status"] == "timeout"
    assert "compile_timeout_ms may be up to 60000" in late.message
    assert late.stderr.count("timed out") == 1
    assert toy.run("toy", code).stdout == "made it\n"
    assert "compile_timeout_ms" in toy.run("toy", code, compile_timeout_ms=60001).error.message


def test_requests_that_arrive_together_share_one_compilation(toy):
    connections = [toy.connect() for _ in range(64)]
    for connection in connections:
        connection.send(language="toy", code="sleep 0.2;" + STAMP)
    results = [connection.read() for connection in connections]
    for connection in connections:
        connection.close()

    assert len({result.stdout for result in results}) == 1
    assert sum(not result.compile["cached"] for result in results) == 1


def test_one_who_waits_outlives_the_one_who_asked_first(toy):
    request = {"language": "toy", "code": "sleep 1; echo echo done"}
    with toy.connect() as first, toy.connect() as second:
        first.send(id=1, **request)
        wait_until(lambda: toy.ask(op="status").running, "the compiler")
        second.send(id=2, stream=True, **request)
        second.ask(op="status")

        assert first.ask(op="cancel", id=1).status == "cancelled"
        assert second.read().data == "done\n" and second.read().status == "ok"


def test_the_cache_is_keyed_by_what_the_compiler_could_read_and_by_caller(toy, folder):
    def stamp(**fields):
        return toy.run("toy", STAMP, **fields).stdout

    others = [
        {"files": {"a": encode(b"1")}}, {"files": {"a": encode(b"2")}},
        {"files": {"b": encode(b"1")}}, {"env": {"A": "1"}}, {"uid": NOBODY},
        {"workspace": str(folder)}, {"workspace": str(folder)},
    ]  # fmt: skip

    assert stamp() == stamp(args=["x"], stdin="y", memory_mb=99, compile_timeout_ms=50000)
    assert len({stamp(), *(stamp(**fields) for fields in others)}) == len(others) + 1


def test_the_compiler_cannot_write_to_a_writable_workspace(toy, folder):
    (folder / "given").write_text("echo > ran")

    result = toy.run(
        "toy", "touch compiled; cat given", workspace=str(folder), tier="workspace-write"
    )

    assert result.status == "ok" and sorted(p.name for p in folder.iterdir()) == ["given", "ran"]


def test_no_program_is_compiled_from_a_file_that_has_been_replaced(start, folder):
    (folder / "word").write_text("echo old")
    daemon = start(f"{TOY}[language toy]\nmounts += {folder}/word:/etc/word\n")

    def cached_output():
        results = [daemon.run("toy", f"cat /etc/word # {number}") for number in range(3)]
        return {result.stdout for result in results}

    assert cached_output() == {"old\n"}
    wait_until(lambda: time.time() > (folder / "word").stat().st_ctime + 3, "it to be copied")
    for number in range(8):
        daemon.run("toy", f"echo true # {number}")
    (folder / "word").write_text("echo new")
    wait_until(lambda: cached_output() == {"new\n"}, "the change to be seen")


def test_the_cache_is_bounded(start):
    daemon = start(TOY + "[daemon]\nfront_memory = 64M\nslots_per_cpu = 1\n")
    codes = [f"head -c 8M /dev/zero > /snip/code/{number}" for number in range(16)]

    assert {daemon.run("toy", code).status for code in codes} == {"ok"}
    assert daemon.run("toy", codes[-1]).compile["cached"]
    assert not daemon.run("toy", codes[0]).compile["cached"]


def test_a_program_that_is_too_large_is_not_run_in_part(toy):
    result = toy.run("toy", "head -c 41M /dev/zero > /snip/code/data; echo true")

    assert result.status == "compile_error" and "max_files_size" in result.message


def test_a_compiled_checker_is_compiled_once_or_refused_before_any_case(start):
    daemon = start(TOY)
    cases = [{"stdin": "a", "expected": "a"}, {"stdin": "a", "expected": "b"}]
    broken = {"language": "toy", "code": "echo line 1: oops >&2; exit 1"}

    error = daemon.shell("cat", cases=cases, checker=broken).error
    result = daemon.shell("cat", cases=cases, checker={**broken, "code": "echo 'cmp $2 $3'"})

    assert error.code == "bad_request"
    assert error.message == "the checker does not compile: line 1: oops"
    assert [case["verdict"] for case in result.cases] == ["accepted", "wrong_answer"]
    assert [(r.language, r.get("step")) for r in daemon.audit()][:3] == [
        ("toy", "compile"), ("shell", None), ("toy", "compile"),
    ]  # fmt: skip


@pytest.mark.guest
def test_prepared_files_are_made_once_and_again_when_the_runtime_changes(start, folder):
    (folder / "deep").mkdir()
    header = folder / "deep/header"
    header.write_text("one")
    daemon = start(
        f"{TOY}[language toy]\nmounts += {folder}:/opt/toy\n"
        "prepare = bash -c 'cat /opt/toy/deep/header > made; "
        "cat /proc/sys/kernel/random/uuid > id'\n"
    )
    code = "cd /snip/prepared; echo x 2>&- > made; touch new; echo echo $(cat made) $(ls) $(cat id)"

    first = daemon.run("toy", code).stdout
    assert first.startswith("one id made ")
    assert daemon.run("toy", code + "\n", uid=NOBODY).stdout == first
    header.write_text("two")
    wait_until(lambda: daemon.run("toy", code).stdout.startswith("two id made "), "the change")


def test_a_language_that_is_not_compiled_has_its_prepared_files_in_runs_and_sessions(start):
    daemon = start("[language shell]\nwatch = /usr/bin\nprepare = bash -c 'echo ready > a'\n")

    for fields in {}, {"session": "s"}, {"session": "s"}:
        assert daemon.shell("cat /snip/prepared/a", **fields).stdout == "ready\n"


def test_a_failed_preparation_is_told_with_its_words(start):
    daemon = start(TOY + "[language toy]\nprepare = bash -c 'echo no library; exit 4'\n")

    error = daemon.run("toy", "").error

    assert error.message == "preparing the files of toy ended with exit code 4: no library"
    daemon.reload(TOY)
    assert daemon.run("toy", "").status == "ok"


def test_others_run_while_a_language_is_prepared(start):
    daemon = start(TOY + "[language toy]\nprepare = sleep 100\n")
    with daemon.connect() as connection:
        connection.send(id=1, language="toy", code="")

        assert connection.ask(language="shell", code="echo hi").stdout == "hi\n"
        assert connection.ask(op="cancel", id=1).status == "cancelled"


def test_a_missing_compiler_is_named(start):
    daemon = start("[language toy]\ncompile = toyc {file}\ncommand = {program}\ninstall = buy it\n")

    error = daemon.run("toy", "").error

    assert error.code == "unavailable" and "toyc" in error.message and "buy it" in error.message


def test_info_gives_compile_limits_only_where_they_apply(toy):
    languages = {each["name"]: each for each in toy.ask(op="info").languages}

    assert languages["toy"]["compiled"] and not languages["python"]["compiled"]
    assert languages["toy"]["limits"]["read-only"]["compile_timeout_ms"] == 30000
    assert "compile_timeout_ms" not in languages["python"]["limits"]["read-only"]


def test_the_stack_is_a_soft_limit_from_policy(start):
    daemon = start("[language shell]\nstack = 20M\n")

    assert daemon.shell("ulimit -s; ulimit -s 30000 && ulimit -s").stdout == "20480\n30000\n"


@pytest.mark.parametrize("name", ["data.txt", "main.py"])
def test_code_can_lie_beside_its_files(daemon, name):
    code = f"import os; here = os.path.dirname(__file__); os.rename(here + '/{name}', 'out')"

    result = daemon.python(code, files={name: encode(b"x")}, fetch=["out"], beside_files=True)

    assert result.files == {"out": b"x"}


def test_files_go_in_and_out_of_scratch_space_by_absolute_paths(daemon):
    code = "cp /mnt/data/in /tmp/out; ln -s /etc/passwd /tmp/link; touch here"

    result = daemon.shell(code, files={"/mnt/data/in": encode(b"x")}, fetch=["/tmp/*", "**"])

    assert result.files == {"/tmp/out": b"x", "here": b""}
    for path in "/etc/passwd", "/tmp/../etc/passwd", "/tmpx/a", "/snip/out/report":
        assert daemon.shell("", fetch=[path]).error.code == "bad_request"


@pytest.mark.parametrize("fields", [
    {},
    {"cases": [{}] * 30},
    {"cases": [{}], "checker": {"language": "toy", "code": "echo true"}},
], ids=["a run", "cases", "a checker"])  # fmt: skip
def test_a_drain_lets_a_request_take_all_its_steps(start, fields):
    patient = "[language toy]\nmax_compile_timeout = 1h\ncompile_timeout = 1h\n"
    daemon = start(TOY + patient + "[daemon]\ndrain_timeout = 1h\n")
    name = f"compiler-{daemon.dir.name}"
    code = f"(exec -a {name} sleep {host.LONG}); echo true"
    with daemon.connect() as connection:
        connection.send(language="toy", code=code, **fields)
        (compiler,) = wait_until(lambda: host.named(name), "the compiler")
        daemon.process.terminate()
        wait_until(lambda: not daemon.socket.exists(), "the socket to close")
        assert connection.ask(language="toy", code="").error.code == "busy"
        host.kill(compiler)
        result = connection.read()

        assert (result.status, result.get("passed", 0)) == ("ok", len(fields.get("cases", ())))
        assert daemon.process.wait(PATIENCE) == 0


SLEEPER = {"language": "toy", "code": "sleep 3000"}


@pytest.mark.parametrize("request_, busy", [
    (SLEEPER, "toy"),
    ({"language": "shell", "code": "sleep 3000", "cases": [{}]}, "shell"),
    ({"language": "lua", "code": "", "cases": [{}], "checker": SLEEPER}, "toy"),
    ({"language": "lua", "code": "", "cases": [{}], "checker": {**SLEEPER, "language": "sh"}},
     "shell"),
], ids=["compiler", "case", "checker's compiler", "checker"])  # fmt: skip
def test_a_run_that_the_daemon_cancels_is_no_verdict_on_the_program(start, request_, busy):
    daemon = start(TOY + "[daemon]\ndrain_timeout = 1s\n")

    def sleeps():
        runs = [run for run in daemon.ask(op="status").runs if run["language"] == busy]
        return any(run["state"] == "running" and run["age_ms"] > AMPLE_MS for run in runs)

    with daemon.connect() as connection:
        connection.send(**request_)
        wait_until(sleeps, "the run")
        daemon.process.terminate()
        result = connection.read()

    assert (result.status, result.message) == ("cancelled", "cancelled: the daemon is stopping")
    assert result.get("cases") == ([{"verdict": "skipped"}] if "cases" in request_ else None)
