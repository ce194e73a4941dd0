"""When a part of snipd fails, an error means that the code did not run; a result, that it may."""

import os
import signal

import host
import pytest
from harness import wait_until
from host import Sleeper

NETWORK = "[defaults]\npool = 0\n[user root]\ntiers += network\n"
# It is refused a host, spends some time and memory, and waits.
BUSY = """
exec 9<>/dev/tcp/127.0.0.1/3128 && echo -e 'CONNECT a.invalid:1 HTTP/1.1\\r\\n\\r' >&9; read -r <&9
echo before; for ((i = 0; i < 20000; i++)); do :; done; echo waiting >&2; read -r
"""


@pytest.mark.parametrize("language", ["shell", "python"])
def test_a_cancel_that_follows_at_once_always_gives_cancelled(daemon, language):
    code = {"shell": "sleep 20", "python": "import time; time.sleep(20)"}[language]
    with daemon.connect() as connection:
        for n in range(60):
            host.settle(daemon)
            connection.send_raw(
                f'{{"id":{n},"language":"{language}","code":"{code}"}}\n'
                f'{{"op":"cancel","id":{n}}}\n'.encode()
            )
            assert connection.read().status == "cancelled"


def stopped_init(daemon):
    (init,) = host.children(daemon.process.pid, "snipd-init")
    os.kill(init, signal.SIGSTOP)
    wait_until(lambda: host.status_of(init)["State"].startswith("T"), "init to stop")
    return init, int(host.read(f"/proc/{init}/task/{init}/children"))


def wait_for_claim(daemon):
    wait_until(lambda: daemon.ask(op="status").running, "the sandbox to be claimed")


def test_a_run_cancelled_before_init_reads_its_claim_is_cancelled(start):
    daemon = start("[defaults]\npool = 1")
    daemon.shell("")
    wait_until(
        lambda: len(host.children(daemon.process.pid, "snipd-init")) == host.parked(daemon) == 1,
        "one",
    )
    init, runner = stopped_init(daemon)
    with daemon.connect() as connection:
        connection.send(id=1, language="shell", code="echo ran")
        wait_for_claim(daemon)
        connection.send(op="cancel", id=1)
        wait_until(lambda: runner not in host.living(), "the runner to be killed")
        # So that the monitor finds init gone, and its last note unread.
        daemon.process.send_signal(signal.SIGSTOP)
        os.kill(init, signal.SIGCONT)
        wait_until(lambda: init not in host.living(), "init to exit")
        daemon.process.send_signal(signal.SIGCONT)
        result = connection.read()

    assert (result.status, result.stdout) == ("cancelled", "")


def test_a_session_whose_interpreter_exits_as_a_call_begins_is_lost(start):
    daemon = start()
    daemon.shell("kept=1", session="s")
    init, runner = stopped_init(daemon)
    with daemon.connect() as connection:
        connection.send(language="shell", code="echo ran", session="s")
        wait_for_claim(daemon)
        host.kill(runner)
        daemon.process.send_signal(signal.SIGSTOP)
        os.kill(init, signal.SIGCONT)
        wait_until(lambda: init not in host.living(), "init to exit")
        daemon.process.send_signal(signal.SIGCONT)
        result = connection.read()

    assert (result.status, result.session_state, result.stdout) == ("error", "lost", "")
    assert "its runtime ended. The code did not run" in result.message and "fault" not in result
    assert daemon.shell("echo $kept", session="s").session_state == "new"


@pytest.mark.parametrize("session", [{}, {"session": "s"}], ids=["run", "session"])
@pytest.mark.parametrize("program", ["snipd-proxy", "snipd-init"])
def test_code_that_ran_gets_a_result_and_a_whole_record(start, program, session):
    daemon, printed = start(NETWORK), ""
    with daemon.connect() as connection:
        connection.send(
            id=1,
            language="shell",
            code=BUSY,
            tier="network",
            stream=True,
            stdin_open=True,
            **session,
        )
        while "waiting" not in printed:
            printed += connection.read().data
        (victim,) = host.children(daemon.process.pid, program)
        host.kill(victim)
        while "event" in (result := connection.read()):
            printed += result.data

    (record,) = daemon.audit()
    for each in (result, record):
        assert (each.status, each.exit_code, each.fault) == ("error", 125, "internal")
        assert each.cpu_ms > 1 and each.duration_ms > 1 and "a.invalid:1" in host.denied(each)
        assert each.get("session_state") == ("lost" if session else None)
    assert "before\n" in printed and "the code may have run" in result.message
    assert "connections" in record.network and daemon.shell("echo next").stdout == "next\n"


def test_a_builder_that_dies_is_replaced_and_ends_no_run(start):
    daemon = start("[defaults]\npool = 0")
    with Sleeper(daemon) as run:
        (builder,) = host.children(daemon.process.pid, "snipd-builder")
        host.kill(builder)
        assert daemon.shell("echo next").stdout == "next\n"
        assert run.cancel().status == "cancelled"


def test_a_builder_keeps_nothing_of_an_order_and_is_replaced_in_time(start):
    daemon = start("[defaults]\npool = 0")

    def builders():
        return host.children(daemon.process.pid, "snipd-builder")

    with daemon.connect() as connection:
        assert connection.ask(language="lua", code="").status == "ok"
        (first,) = builders()
        own = len(os.listdir(f"/proc/{first}/fd"))
        assert {connection.ask(language="lua", code="").status for _ in range(255)} == {"ok"}
        wait_until(lambda: len(os.listdir(f"/proc/{first}/fd")) <= own, "it to tidy up")
        assert connection.ask(language="lua", code="").status == "ok"

    wait_until(lambda: first not in builders(), "the first builder to end")


def test_the_builder_holds_nothing_of_the_monitors_memory(start):
    def holds(pid, text):
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            for line in host.read(f"/proc/{pid}/maps").splitlines():
                low, high = (int(end, 16) for end in line.split()[0].split("-"))
                if line.split()[1] == "rw-p" and high - low < 1 << 28:
                    if text in os.pread(memory.fileno(), high - low, low):
                        return True
        return False

    daemon = start("[database canary-name]\nengine = sqlite\npath = /nowhere/a.db\n")
    assert daemon.shell("").status == "ok" and host.parked(daemon)
    (builder,) = host.children(daemon.process.pid, "snipd-builder")

    assert holds(daemon.process.pid, b"canary-name") and not holds(builder, b"canary-name")


def test_calls_sent_back_to_back_do_not_keep_a_session_past_its_lifetime(start):
    daemon = start("[defaults]\nsession_lifetime = 1s")
    with daemon.connect() as connection:
        for n in range(12):
            connection.send(id=n, language="shell", code="sleep 0.2", session="s")
        results = [connection.read() for _ in range(12)]

    lost = next(result for result in results if result.session_state == "lost")
    assert "it reached its session_lifetime" in lost.message and lost.id <= 5


def test_files_that_are_lost_with_init_are_a_fault_in_the_result_and_the_record(start):
    daemon = start("[defaults]\npool = 0")
    code = "head -c 8M /dev/zero >big; echo; exec -a {} sleep 100"
    name = f"last-{daemon.process.pid}"
    with daemon.connect() as connection:
        connection.ask(language="shell", code=code.format(name), fetch=["big"], stream=True)
        (front,), (init,) = (
            host.children(daemon.process.pid, f"snipd-{p}") for p in ("front", "init")
        )
        os.kill(front, signal.SIGSTOP)
        host.kill(*wait_until(lambda: host.named(name), "the run to wait"))
        fds = f"/proc/{init}/fd"
        wait_until(
            lambda: any(os.path.realpath(e.path).endswith("/big") for e in os.scandir(fds)),
            "packing",
        )
        host.kill(init)
        os.kill(front, signal.SIGCONT)
        result = next(reply for reply in iter(connection.read, None) if "status" in reply)

    for each in (result, *daemon.audit()):
        assert (each.status, each.exit_code, each.fault) == ("error", 125, "internal")


def test_a_mount_that_init_cannot_attach_is_always_explained(start, folder):
    for name in ("empty", "covered/sub"):
        (folder / name).mkdir(parents=True)
    daemon = start(f"[defaults]\nmounts += {folder}/empty:{folder}/covered")
    for _ in range(15):
        error = daemon.shell("", workspace=f"{folder}/covered/sub", session="s").error
        assert "Read-only file system" in error.message


def test_the_record_of_a_malformed_request_has_its_language_and_tier(start):
    daemon = start()

    assert daemon.shell("", tier="read-only", args=[1]).error.code == "bad_request"
    daemon.ask(op="status")
    assert [(record.language, record.tier) for record in daemon.audit()] == [("shell", "read-only")]
