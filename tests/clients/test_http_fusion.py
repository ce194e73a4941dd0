"""snip-http's /run_code and /v1/ping, as SandboxFusion's clients use them."""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents.common import LONG_POLICY, ONE_SLOT, wait_running
from agents.gateway import BEARER, TOKEN, Gateway
from harness import ROOT, encode, wait_until

ONE_SLOT_EACH = "[daemon]\nslots_per_cpu = 1\n"


@pytest.fixture(scope="module")
def gateway(daemon):
    with Gateway(daemon) as started:
        yield started


def test_verls_request_works_with_only_a_url(gateway):
    body = {
        "compile_timeout": 10, "run_timeout": 10, "memory_limit_MB": 1024, "language": "python",
        "code": "print(sum(map(int, input().split())))", "stdin": "20 22",
        "files": {}, "fetch_files": [],
    }  # fmt: skip

    status, reply = gateway.post(f"/t/{TOKEN}/run_code", body, headers={})

    assert status == 200 and 0 < reply.run_result.pop("execution_time") < 10
    assert reply == {
        "status": "Success", "message": "", "compile_result": None, "executor_pod_name": None,
        "run_result": {"status": "Finished", "return_code": 0, "stdout": "42\n", "stderr": ""},
        "files": {},
    }  # fmt: skip
    assert gateway.get(f"/t/{TOKEN}/v1/ping", {}) == (200, b'"pong"')


@pytest.mark.parametrize("language, code", [
    ("nodejs", "console.log(42)"), ("typescript", "console.log(42 as number)"), ("bash", "echo 42"),
    ("ruby", "puts 42"), ("lua", "print(42)"), ("sql", "select 42;"),
    ("R", "cat('42\\n')"), ("perl", 'print "42\\n"'),
    ("php", '\n  <?php echo "42\\n";'), ("php", 'echo 6 * 7, "\\n";'),
])  # fmt: skip
def test_its_language_names_work(gateway, language, code):
    _, reply = gateway.run_code(language, code, stdin=None, memory_limit_MB=-1)

    assert reply.status == "Success" and reply.run_result["stdout"].endswith("42\n")
    assert language == "sql" or reply.run_result["stdout"] == "42\n"


@pytest.mark.parametrize("code, limits, status, return_code", [
    ("raise SystemExit(3)", {}, "Finished", 3),
    ("while True: pass", {"run_timeout": 0.2}, "TimeLimitExceeded", None),
    ("x = b'x' * (200 << 20)", {"memory_limit_MB": 64}, "Finished", 137),
])  # fmt: skip
def test_a_failure_uses_its_words(gateway, code, limits, status, return_code):
    answered, reply = gateway.run_code("python", code, **limits)

    assert (answered, reply.status) == (200, "Failed")
    assert (reply.run_result["status"], reply.run_result["return_code"]) == (status, return_code)


def test_stdin_may_hold_nul(gateway):
    assert gateway.run_code("bash", "cat", stdin="a\0é")[1].run_result["stdout"] == "a\0é"


@pytest.mark.parametrize("text", ["\\", '\\"', '"\\\\', '\\\\","stderr":"'])
def test_quotes_and_backslashes_do_not_end_a_string(gateway, text):
    _, reply = gateway.run_code("bash", "cat; echo -n end >&2", stdin=text, run_timeout=30)

    assert (reply.run_result["stdout"], reply.run_result["stderr"]) == (text, "end")


def test_files_go_by_name_and_not_by_pattern(gateway):
    files = {"./data/in": encode(b"\xff"), "skipped": None}
    code = "test ! -e skipped && cp data/in 'a[1]*' && touch a1 out"

    _, reply = gateway.run_code("bash", code, files=files, fetch_files=["a[1]*", "./out", "none"])

    assert reply.status == "Success" and reply.files == {"a[1]*": b"\xff", "./out": b""}


def test_the_code_lies_beside_its_files(gateway):
    code = "import os, main\nprint(open(os.path.dirname(__file__) + '/in').read(), main.WORD)"
    files = {"in": encode(b"sent"), "main.py": encode(b"WORD = 'module'")}

    _, reply = gateway.run_code("python", code, files=files)

    assert reply.run_result["stdout"] == "sent module\n"


def test_a_path_may_be_absolute_or_roundabout(gateway):
    files = {"/tmp/in/a": encode(b"a"), "x/..//b": encode(b"b"), "/IGNORE_THIS_FILE": ""}
    names = ["/mnt/c", "/tmp/./in//a", "../../mnt/c", "b", "./b", "/mnt/none"]

    _, reply = gateway.run_code("bash", "cat /tmp/in/a b >/mnt/c", files=files, fetch_files=names)

    assert (reply.status, reply.message) == ("Success", "")
    assert reply.files == dict(zip(names, [b"ab", b"a", b"ab", b"b", b"b"]))


@pytest.mark.parametrize("name", ["/results/out", "../out", "/tmp", "/tmpx/a", "", "a" * 2000])
def test_a_file_that_cannot_exist_is_left_out(gateway, name):
    _, reply = gateway.run_code("bash", "touch out", fetch_files=[name, "out"])

    assert (reply.status, reply.files) == ("Success", {"out": b""})
    assert reply.message == f"'{name[:200]}' is left out: no run can write there"


def test_one_file_under_many_names_cannot_fill_the_gateway(gateway):
    names = ["./" * count + "a" for count in range(100)]

    _, reply = gateway.run_code("bash", "head -c 10M /dev/zero >a", fetch_files=names)

    assert reply.status == "Failed" and "too many times" in reply.message
    assert 1 < len(reply["files"]) < 10


def test_output_is_buffered_as_the_bare_interpreter_does(gateway):
    code = "import os\nprint('second')\nos.system('echo first')"

    assert gateway.run_code("python", code)[1].run_result["stdout"] == "first\nsecond\n"


def test_a_limit_above_policy_is_lowered_and_the_message_says_so(start):
    policy = "[tier read-only]\ntimeout = 1s\nmemory = 100M\nmax_timeout = 30s\nmax_memory = {}M\n"
    daemon = start(policy.format(300))
    with Gateway(daemon) as gateway:
        asked = {"run_timeout": 1e300, "memory_limit_MB": 1024}
        _, first = gateway.run_code("bash", "echo $SNIP_MEMORY_MB", **asked)
        daemon.reload(policy.format(200))
        _, second = gateway.run_code("bash", "echo $SNIP_MEMORY_MB", **asked)

    assert (first.run_result["stdout"], second.run_result["stdout"]) == ("300\n", "200\n")
    assert first.message == (
        "run_timeout was lowered to 30 s, the most that policy allows; "
        "memory_limit_MB was lowered to 300 MiB, the most that policy allows"
    )


@pytest.mark.parametrize("code, part", [
    ("head -c 2M /dev/zero", "stdout"),
    ("head -c 2M /dev/zero >&2", "stderr"),
    ("head -c 41M /dev/zero >large", "files"),
])  # fmt: skip
def test_output_that_was_cut_is_never_a_success(gateway, code, part):
    _, reply = gateway.run_code("bash", code, fetch_files=["large"])

    assert (reply.status, reply.run_result["return_code"]) == ("Failed", 0)
    assert reply.message == f"{part} passed policy's cap and was cut"


def test_the_recipe_for_trainers_gives_longer_limits_and_larger_outputs(start):
    daemon = start((ROOT / "policy/recipes/trainers/50-trainers.conf").read_text())
    asked = {"run_timeout": 600, "compile_timeout": 300, "memory_limit_MB": 4096}
    with Gateway(daemon) as gateway:
        _, large = gateway.run_code("python", "print('x' * 10_000_000)" + " " * 2_000_000)
        _, roomy = gateway.run_code("c", "int main(void) { return 0; }", **asked)

    assert (large.status, len(large.run_result["stdout"])) == ("Success", 10_000_001)
    assert (roomy.status, roomy.message) == ("Success", "")


@pytest.mark.parametrize("change, cause", [
    ({"code": None}, "'code' must be a string"),
    ({"language": "cobol"}, "cobol"),
    ({"run_timeout": "10"}, "'run_timeout' must be a number"),
    ({"run_timeout": 0}, "above zero"),
    ({"files": {"../up": ""}}, "../up"),
    ({"files": {"/etc/passwd": ""}}, "'/etc/passwd' in 'files' is not where a run can write"),
    ({"language": "c", "compile_timeout": 0}, "'compile_timeout' must be above zero"),
    ({"language": "c", "compile_timeout": "1"}, "'compile_timeout' must be a number"),
    ({"files": {"a\0b": ""}}, "no path"),
    ({"fetch_files": [1]}, "'fetch_files'"),
    ({"stdin": "\ud800"}, "surrogate"),
])  # fmt: skip
def test_a_bad_body_is_422(gateway, change, cause):
    status, reply = gateway.post("/run_code", {"language": "python", "code": "pass", **change})

    assert status == 422 and cause in reply.error.message


def test_what_policy_forbids_is_a_sandbox_error(start):
    with Gateway(start("[user root]\nlanguages = lua\n")) as gateway:
        status, reply = gateway.run_code("python", "pass")

        assert gateway.run_code("lua", "print(1)")[1].status == "Success"
    assert (status, reply.status, reply.run_result) == (200, "SandboxError", None)
    assert "python" in reply.message


def test_more_requests_than_snipd_would_queue_all_succeed(start):
    daemon = start(ONE_SLOT_EACH + "queue_per_slot = 2\n")
    with Gateway(daemon) as gateway, ThreadPoolExecutor(64) as threads:
        replies = list(threads.map(lambda n: gateway.run_code("lua", f"print({n})"), range(128)))

    assert [reply.run_result["stdout"] for _, reply in replies] == [f"{n}\n" for n in range(128)]


def test_waiting_too_long_is_504_and_the_code_has_not_run(start):
    daemon = start(LONG_POLICY + ONE_SLOT)
    slots = daemon.ask(op="status").slots
    endless = json.dumps({"language": "bash", "code": "sleep 3000", "memory_limit_MB": 32})
    with Gateway(daemon, "--queue-timeout", "1s") as gateway:
        with contextlib.ExitStack() as clients:
            for _ in range(slots):
                client = clients.enter_context(contextlib.closing(gateway.connect()))
                client.request("POST", "/run_code", endless, BEARER)
            wait_running(daemon, slots)

            assert gateway.run_code("lua", "print(1)")[0] == 504
            assert gateway.exec("lua", "print(1)")[0] == 503
            assert gateway.get("/healthz")[0] == 200
        wait_running(daemon, 0)

        assert gateway.run_code("lua", "print(1)")[1].status == "Success"
    assert daemon.ask(op="status").results["ok"] == 1


def test_a_daemon_that_others_have_filled_is_waited_for(start):
    daemon = start(LONG_POLICY + ONE_SLOT_EACH + "queue_per_slot = 2\n")

    def refusals():
        return daemon.ask(op="status").refusals.get("busy", 0)

    with Gateway(daemon, "--queue-timeout", "10min") as gateway, ThreadPoolExecutor() as threads:
        with daemon.connect() as other:
            count = daemon.ask(op="status").slots * 4
            for _ in range(count):
                other.send(language="shell", code="sleep 3000", memory_mb=32)
            assert other.read().error.code == "busy"
            waiting = threads.submit(gateway.run_code, "lua", "print(1)")
            wait_until(lambda: refusals() > count, "the gateway to be refused")

        assert waiting.result()[1].status == "Success"
