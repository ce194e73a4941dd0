"""The Python package, as its wheel installs it outside the checkout."""

import asyncio
import contextlib
import functools
import importlib
import itertools
import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import host
import pytest
from agents.common import (
    LONG_POLICY, NO_ACCESS, PACKAGES, PLOT, PNG, examples, killed, wait_running,
)  # fmt: skip
from harness import PATIENCE, ROOT, wait_until
from session_support import CHATTY_JOB, let_job_print
from snipctl_support import result as scripted_result
from snipctl_support import scripted

BYTES = bytes(range(256))


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    path = tmp_path_factory.mktemp("venv")
    (wheel,) = PACKAGES.glob("*.whl")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", path], check=True)
    pip = [sys.executable, "-m", "pip", "--python", path / "bin/python", "--quiet"]
    subprocess.run([*pip, "install", "--no-index", wheel], check=True)
    return path


@pytest.fixture(scope="module")
def snipd(venv):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(next(venv.glob("lib/*/site-packages")))
        module = importlib.import_module("snipd")
    assert module.__file__.startswith(str(venv))
    return module


class Blocking:
    """An AsyncClient behind blocking calls, so that one test serves both clients."""

    def __init__(self, client):
        self.client, self.loop = client, asyncio.new_event_loop()

    def __getattr__(self, name):
        method = getattr(self.client, name)
        return lambda *args, **options: self.loop.run_until_complete(method(*args, **options))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
        self.loop.close()


@pytest.fixture(params=["sync", "asyncio"])
def connect(request, snipd):
    if request.param == "sync":
        return lambda daemon: snipd.Client(daemon.socket)
    return lambda daemon: Blocking(snipd.AsyncClient(daemon.socket))


def test_the_readmes_examples_run_and_pass_a_strict_type_check(daemon, venv):
    printed = []
    for number, example in enumerate(examples(ROOT / "client/python/README.md", "python")):
        (venv / f"example{number}.py").write_text(example)
        command = [venv / "bin/python", "-X", "dev", f"example{number}.py"]
        done = subprocess.run(command, cwd=venv, env=daemon.env, capture_output=True, text=True)
        printed.append(done.stdout + done.stderr)
    (venv / "wrong.py").write_text("import snipd\nsnipd.Client().run('sh', '', timeout=5)\n")
    mypy = ["/usr/bin/mypy", "--strict", "--enable-incomplete-feature=Unpack"]
    mypy += ["--python-executable", venv / "bin/python", *sorted(venv.glob("*.py"))]
    faults = subprocess.run(mypy, cwd=venv, capture_output=True, text=True).stdout

    assert printed == [
        "42\n\nb'a\\nb\\n'\n2470\none\ntwo\nok\n",
        "True\nb'HELLO'\n",
        "accepted None\nwrong_answer Difference(line=1, expected='7', got='6')\n",
    ]
    assert 'Unexpected keyword argument "timeout"' in faults and "Found 1 error" in faults


def test_bytes_go_in_and_come_back_exactly(daemon, connect):
    with connect(daemon) as client:
        code = "cat; cat a/in text >out; printf %s $A$1 >&2"
        options = {"files": {"a/in": BYTES * 9000, "text": "é"}, "env": {"A": "a"}, "args": ("b",)}
        result = client.run("shell", code, stdin=BYTES, fetch=["out"], tier=None, **options)

    assert result.ok and result.stdout_bytes == BYTES and "\ufffd" in result.stdout
    assert result.files == {"out": BYTES * 9000 + "é".encode()} and result.stderr_bytes == b"ab"


def test_cases_take_bytes_and_come_back_typed(daemon, connect):
    cases = (
        {"stdin": BYTES, "expected": BYTES},
        {"stdin": None, "args": ("é",), "expected": "é"},
        {"stdin": "any", "expected": None},
        {"stdin": "more", "expected": ""},
        {},
    )
    with connect(daemon) as client:
        code = 'cat; printf %s "$1"'
        result = client.run("shell", code, cases=cases, compare="exact", stop_on_failure=True)

    assert [case.ok for case in result.cases] == [True, True, True, False, False]
    assert (result.ok, result.passed, result.compile) == (False, 3, None)
    first, *_, wrong, skipped = result.cases
    assert (first.stdout_bytes, first.status, first.exit_code) == (BYTES, "ok", 0)
    assert (wrong.verdict, wrong.difference) == ("wrong_answer", (1, None, "more"))
    assert (skipped.verdict, skipped.status, skipped.stdout_bytes) == ("skipped", None, b"")


def test_a_checker_has_files_and_an_outcome_of_its_own(daemon, connect):
    code = 'cat key; cmp -s key "$2" || exit "$(cat "$3")"'
    checker = {"language": "shell", "code": code, "files": {"key": BYTES}}
    cases = [{"stdin": BYTES}, {"expected": "1"}, {"expected": "9"}]
    with connect(daemon) as client:
        result = client.run("shell", "cat", cases=cases, checker=checker)

    assert [case.verdict for case in result.cases] == ["accepted", "wrong_answer", "checker_error"]
    assert (result.fault, result.cases[0].checker.stdout_bytes) == ("checker", BYTES)


def test_a_compile_error_is_a_result(daemon, connect):
    with connect(daemon) as client:
        broken = client.run("c", "int main(void) { return absent; }", compile_timeout_ms=50000)
        runs = [client.run("c", "int main(void) { return 7; }") for _ in range(2)]

    assert (broken.status, broken.compile.ok) == ("compile_error", False)
    assert b"absent" in broken.compile.stderr_bytes and "absent" in broken.stderr
    assert (runs[1].exit_code, runs[1].compile.ok, runs[1].compile.cached) == (7, True, True)


def test_a_stream_gives_verdicts_in_order(snipd, daemon):
    cases = [{"stdin": "a", "expected": "a"}, {"stdin": "b", "expected": "a"}]
    wanted = [(0, "accepted"), (1, "wrong_answer")], 1

    async def main():
        async with snipd.AsyncClient(daemon.socket).stream("shell", "cat", cases=cases) as run:
            return [judged async for judged in run.verdicts()], (await run.result()).passed

    with snipd.Client(daemon.socket) as client:
        with client.stream("shell", "cat", cases=cases) as run:
            assert (list(run.verdicts()), run.result().passed) == wanted
        with client.stream("shell", "cat", cases=cases) as run:
            assert (list(run), run.result().passed) == ([], 1)
    assert asyncio.run(main()) == wanted


def test_results_have_values_tables_images_and_denials(daemon, connect, folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "here").touch()
    with connect(daemon) as client:
        assert client.run("lua", "emit(input + 1)", tier="pure", input=2**62).value == 2**62 + 1
        assert client.run("sql", "select 1 as n;", format="json").tables == [(["n"], [[1]])]
        assert client.run("python", PLOT).images[0].data.startswith(PNG)
        assert client.run("shell", "ls", workspace=".").stdout == "here\n"
        assert client.info()["protocol"] == 1
        late = client.run("shell", "sleep 100", timeout_ms=50)

    assert (late.ok, late.status, late.denials[0].kind) == (False, "timeout", "limit")


def test_a_session_keeps_its_variables_until_it_is_closed(start, connect):
    with connect(start()) as client:
        assert client.run("python", "x = 41", session="s").session_state == "new"
        again = client.run("python", "x + 1", session="s")

        assert (again.stdout, again.session_state) == ("42\n", "kept")
        assert [session["name"] for session in client.sessions()] == ["s"]
        assert client.close_session("s") and not client.close_session("s")


def test_a_session_goes_back_grows_and_works_in_the_background(start, connect, folder):
    with connect(start()) as client:
        run = functools.partial(client.run, "python", session="s")
        run(f"x = 1; {CHATTY_JOB}", checkpoint="one", background=True, memory_mb=64,
            tier="workspace-write", workspace=str(folder))  # fmt: skip
        let_job_print(folder)
        undone = run("x = 2; y = b'y' * (99 << 20)", recover=True)
        grown = run("y = b'y' * (99 << 20); x += 2; x", memory_mb=256)

        assert (undone.status, undone.session_state) == ("memory_limit", "rolled_back")
        assert undone.earlier.stdout.endswith("\n20000\n") and undone.earlier.truncated
        assert (grown.stdout, grown.earlier, run("x", restore="one").stdout) == ("3\n", None, "1\n")
        assert client.sessions()[0]["checkpoints"] == ["one"]


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.mark.parametrize("language, options, code", [
    ("cobol", {}, "unknown_language"),
    ("python", {"tier": "network"}, "forbidden"),
    ("python", {"timeout": 5}, "bad_request"),
    ("lua", {"tier": "pure", "input": nested(128)}, "bad_request"),
    ("python", {"stdin": b"x" * (49 << 20)}, "too_large"),
], ids=["language", "tier", "field", "depth", "size"])  # fmt: skip
def test_a_refusal_is_an_exception(snipd, daemon, connect, language, options, code):
    with connect(daemon) as client:
        with pytest.raises(snipd.Refused) as refusal:
            client.run(language, "print(1)", **options)

        assert refusal.value.code == code and client.run("lua", "print(1)").ok


def test_a_user_without_access_gets_the_reason(snipd, start, connect):
    daemon = start(NO_ACCESS)
    reason = daemon.ask(op="info").error.message
    with connect(daemon) as client:
        for size in (0, 1 << 20) * 5:
            with pytest.raises(snipd.Refused) as refusal:
                client.run("python", "pass", stdin=b"x" * size)
            assert refusal.value.message == reason


def test_a_lost_daemon_is_an_exception_and_the_next_call_reconnects(snipd, start, connect):
    def says_to_start_it():
        with pytest.raises(snipd.Error) as failure:
            client.run("lua", "print(1)")
        return failure.type is snipd.Disconnected and "systemctl start" in str(failure.value)

    daemon = start(LONG_POLICY)
    with connect(daemon) as client, ThreadPoolExecutor() as threads:
        lost = threads.submit(client.run, "shell", "sleep 3000")
        wait_running(daemon, 1)
        with killed(daemon):
            assert isinstance(lost.exception(), snipd.Error)
            wait_until(says_to_start_it, "the old connection to end")

        assert client.run("lua", "print(1)").stdout == "1\n"


def test_threads_share_one_connection_and_a_future_can_be_cancelled(snipd, start):
    daemon = start(LONG_POLICY)
    with snipd.Client(daemon.socket) as client, ThreadPoolExecutor(16) as threads:
        endless = client.submit("shell", "sleep 3000")
        results = threads.map(lambda n: client.run("shell", "cat", stdin=f"{n}" * 99999), range(40))

        assert [result.stdout for result in results] == [f"{n}" * 99999 for n in range(40)]
        assert daemon.ask(op="status").connections == 2
        assert endless.cancel()
        wait_running(daemon, 0)


def test_tasks_share_one_connection_and_can_be_cancelled(snipd, start):
    daemon = start(LONG_POLICY)

    async def main():
        async with snipd.AsyncClient(daemon.socket) as client:
            endless = asyncio.create_task(client.run("shell", "sleep 3000"))
            runs = (client.run("shell", "cat", stdin=f"{n}" * 99999) for n in range(40))
            results = await asyncio.gather(*runs)

            assert [result.stdout for result in results] == [f"{n}" * 99999 for n in range(40)]
            assert daemon.ask(op="status").connections == 2
            endless.cancel()
            await asyncio.to_thread(wait_running, daemon, 0)

    asyncio.run(main(), debug=True)


def test_a_forked_child_makes_its_own_connection(snipd, daemon):
    with snipd.Client(daemon.socket) as client:
        assert client.run("lua", "").ok
        child = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(client.run("shell", "exit 7").exit_code), daemon=True
        )
        child.start()
        child.join(PATIENCE)

        assert child.exitcode == 7 and client.run("lua", "").ok


def test_a_stream_is_a_conversation(snipd, start):
    daemon = start(LONG_POLICY)
    client = snipd.Client(daemon.socket)
    with client.stream("shell", "head -c 1; cat >&2; sleep 3000", stdin_open=True) as run:
        run.write(b"\xff")
        assert next(iter(run)) == ("stdout", b"\xff")
        run.write("x", eof=True)
        assert next(iter(run)) == ("stderr", b"x")
        run.cancel()
        assert run.result().status == "cancelled"
    with client.stream("shell", "sleep 3000"):
        wait_running(daemon, 1)
    wait_running(daemon, 0)
    with pytest.raises(snipd.Refused, match="cobol"):
        client.stream("cobol", "").result()


def test_an_async_stream_carries_more_than_a_result_could(snipd, daemon):
    async def main():
        async with snipd.AsyncClient(daemon.socket) as client:
            async with client.stream("shell", "cat", stdin_open=True) as run:
                feeding = asyncio.create_task(run.write(BYTES * 20000, eof=True))
                assert (await client.run("lua", "print(1)")).ok
                echoed = b"".join([output.data async for output in run])
                await feeding
                return echoed, await run.result()

    echoed, result = asyncio.run(main(), debug=True)

    assert echoed == BYTES * 20000 and result.ok and not result.truncated


def test_a_result_says_when_it_is_not_the_programs_own(connect, folder):
    fields = {"language": "lua", "tier": "pure", "duration_ms": 9, "queue_ms": 0, "cpu_ms": 1}

    def respond(request):
        more = {"fault": "overload", "cpu_wait_ms": 7.5} if request["code"] else {}
        return [scripted_result(id=request["id"], **fields, **more)]

    with scripted(folder, respond) as endpoint, connect(endpoint) as client:
        results = [client.run("lua", code) for code in ("x", "")]

    assert [(each.fault, each.cpu_wait_ms) for each in results] == [("overload", 7.5), (None, 0)]


def test_a_line_that_snipd_could_not_read_is_no_refusal_of_the_others(snipd, connect, folder):
    with scripted(folder, lambda _: [{"error": {"code": "bad_request", "message": ""}}]) as end:
        with connect(end) as client, pytest.raises(snipd.Disconnected, match="may have run"):
            client.run("lua", "")


@contextlib.contextmanager
def interrupted_in(function, exception):
    """A signal handler raises once, when it finds the main thread in `function`."""
    over, main = threading.Event(), threading.get_ident()

    def handler(_, frame):
        if frame.f_code.co_name == function and not over.is_set():
            over.set()
            raise exception

    def pester():
        while not over.wait(0.05):
            signal.pthread_kill(main, signal.SIGUSR1)

    before = signal.signal(signal.SIGUSR1, handler)
    with ThreadPoolExecutor() as threads:
        threads.submit(pester)
        try:
            with pytest.raises(exception):
                yield
        finally:
            over.set()
    signal.signal(signal.SIGUSR1, before)


@contextlib.contextmanager
def not_reading(daemon):
    (front,) = host.children(daemon.process.pid, "snipd-front")
    os.kill(front, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(front, signal.SIGCONT)


def until_there_is(folder):
    return f"until [ -e {folder}/go ]; do sleep 0.05; done; echo done"


@pytest.mark.parametrize("exception", [ValueError, TimeoutError, KeyboardInterrupt])
def test_an_exception_during_a_large_send_harms_no_other_call(snipd, start, folder, exception):
    daemon = start(LONG_POLICY)
    with snipd.Client(daemon.socket) as client:
        other = client.submit("shell", until_there_is(folder), workspace=folder)
        wait_running(daemon, 1)
        with not_reading(daemon), interrupted_in("send_and_wait", exception):
            client.run("shell", "sleep 3000", stdin=bytes(4 << 20))

        assert client.run("lua", "print(1)").stdout == "1\n"
        (folder / "go").touch()
        assert other.result(PATIENCE).stdout == "done\n"
        wait_running(daemon, 0)


@pytest.mark.parametrize("exception", [TimeoutError, ConnectionResetError])
def test_a_stream_goes_on_after_an_exception_in_a_write_or_a_read(snipd, start, exception):
    daemon = start(LONG_POLICY)
    with snipd.Client(daemon.socket).stream("shell", "wc -c", stdin_open=True) as run:
        wait_running(daemon, 1)
        with not_reading(daemon), interrupted_in("send_and_wait", exception):
            run.write(bytes(4 << 20))
        with interrupted_in("peek_line", exception):
            next(iter(run))
        run.write("x", eof=True)

        assert b"".join(output.data for output in run) == b"%d\n" % ((4 << 20) + 1)


def test_half_a_reply_is_kept_when_its_read_is_interrupted(snipd, folder):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / "socket"))
        listener.listen()
        with snipd.Client(folder / "socket").stream("lua", "") as run, listener.accept()[0] as peer:
            peer.sendall(b'{"id":0,"event":"stdout","da')
            with interrupted_in("peek_line", TimeoutError):
                next(iter(run))
            peer.sendall(b'ta":"whole"}\n')

            assert next(iter(run)) == ("stdout", b"whole")


def test_a_task_cancelled_during_a_large_send_harms_no_other(snipd, start, folder):
    daemon = start(LONG_POLICY)

    async def main():
        async with snipd.AsyncClient(daemon.socket) as client:
            code = until_there_is(folder)
            other = asyncio.create_task(client.run("shell", code, workspace=folder))
            await asyncio.to_thread(wait_running, daemon, 1)
            with not_reading(daemon), pytest.raises(asyncio.TimeoutError):
                await asyncio.wait_for(client.run("shell", "sleep 3000", stdin=bytes(4 << 20)), 0.2)

            assert (await client.run("lua", "print(1)")).stdout == "1\n"
            (folder / "go").touch()
            assert (await other).stdout == "done\n"
            await asyncio.to_thread(wait_running, daemon, 0)

    asyncio.run(main(), debug=True)


def test_an_async_stream_loses_nothing_to_cancelled_reads(snipd, daemon):
    async def main():
        pieces = []

        async def read():
            async for output in run:
                pieces.append(output.data)

        async with snipd.AsyncClient(daemon.socket).stream("shell", "seq 200000") as run:
            for steps in itertools.cycle([1, 2, 3]):
                reading = asyncio.create_task(read())
                for _ in range(steps):
                    await asyncio.sleep(0)
                reading.cancel()
                await asyncio.wait([reading])
                if not reading.cancelled():
                    return reading.result() or b"".join(pieces)

    assert asyncio.run(main()) == b"".join(b"%d\n" % n for n in range(1, 200001))
