"""How long snip-http lets a request wait, and what its health check says meanwhile."""

import contextlib
import json
import resource
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents.common import LONG_POLICY, ONE_SLOT, wait_running
from agents.gateway import BEARER, Gateway
from harness import PATIENCE, wait_until
from snipctl_support import result, scripted

ENDLESS = json.dumps({"language": "bash", "code": "sleep 3000", "memory_limit_MB": 32})


def test_a_request_waits_for_as_long_as_snipd_answers(start):
    daemon = start(LONG_POLICY + ONE_SLOT)
    with Gateway(daemon, "--stall-timeout", "8s") as gateway, ThreadPoolExecutor() as threads:
        first = threads.submit(gateway.run_code, "bash", "sleep 11")
        wait_running(daemon, 1)

        status, reply = gateway.run_code("lua", "print(1)")

        assert (status, reply.get("status"), first.result()[1].status) == (200, *["Success"] * 2)


def test_many_cases_and_a_long_preparation_are_no_stall(start):
    slow = "[language slow]\nextensions = slow\ncommand = cat {file}\nprepare = sleep 11\n"
    cases = [{"args": ["1"]}] * 11
    stall = "--stall-timeout", "8s"
    with Gateway(start(ONE_SLOT), *stall) as one, Gateway(start(slow), *stall) as other:
        with ThreadPoolExecutor() as threads:
            judged = threads.submit(one.exec, "shell", "sleep $1", cases=cases)
            _, prepared = other.run_code("slow", "ready", run_timeout=5)

            assert prepared.run_result["stdout"] == "ready" and judged.result()[1].passed == 11


def test_a_small_request_passes_large_ones_for_which_snipd_has_no_room(start):
    daemon = start(LONG_POLICY + "[daemon]\nfront_memory = 96M\n")
    large = json.dumps({**json.loads(ENDLESS), "stdin": "x" * (8 << 20)})
    with Gateway(daemon) as gateway, contextlib.ExitStack() as stack:
        for _ in range(8):
            client = stack.enter_context(contextlib.closing(gateway.connect()))
            client.request("POST", "/run_code", large, BEARER)
        wait_until(lambda: gateway.gauge("waiting") + gateway.gauge("running") >= 8, "all")

        assert gateway.run_code("lua", "print(1)")[1].status == "Success"
        assert gateway.gauge("waiting") > 0


@pytest.mark.large
def test_results_stay_with_snipd_while_unread_answers_fill_the_gateway(folder):
    count, size = 32, 32 << 20
    held, sent = [], []

    def respond(request):
        if "op" in request:
            yield {"id": request["id"], "slots": count}
            return
        held.append(request["id"])
        for number in held if len(held) == count else []:
            yield result(id=number, stdout="x" * size)
            sent.append(number)

    with scripted(folder, respond) as endpoint, contextlib.ExitStack() as stack:
        gateway = stack.enter_context(Gateway(endpoint, "--client-timeout", "10min"))
        clients = [stack.enter_context(contextlib.closing(gateway.connect())) for _ in range(count)]
        for client in clients:
            client.request("POST", "/v1/exec", ENDLESS.replace("_limit_MB", "_mb"), BEARER)
        wait_until(lambda: gateway.gauge("backed_up"), "the gateway to fill")
        assert len(sent) * size <= 800 << 20

        with ThreadPoolExecutor(count) as threads:
            sizes = threads.map(lambda client: len(client.getresponse().read()), clients)
            assert all(each > size for each in sizes)
        wait_until(lambda: not gateway.gauge("backed_up"), "room")


def test_a_daemon_that_stops_answering_is_not_waited_for(start):
    daemon = start(LONG_POLICY + ONE_SLOT)
    with Gateway(daemon, "--stall-timeout", "3s") as gateway, ThreadPoolExecutor() as threads:
        held = [threads.submit(gateway.run_code, "bash", "sleep 3000") for _ in range(2)]
        wait_running(daemon, 1)
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            for status, reply in (each.result() for each in held):
                assert status == 504 and "stopped answering" in reply.error.message
            assert gateway.get("/healthz")[0] == 503
        finally:
            daemon.process.send_signal(signal.SIGCONT)

        assert gateway.run_code("lua", "print(1)")[1].status == "Success"


def test_health_is_503_while_snipd_drains(start):
    daemon = start(LONG_POLICY)
    with Gateway(daemon) as gateway, contextlib.closing(gateway.connect()) as client:
        client.request("POST", "/run_code", ENDLESS, BEARER)
        wait_running(daemon, 1)
        assert gateway.get("/healthz")[0] == 200

        daemon.process.terminate()

        wait_until(lambda: gateway.get("/healthz")[0] == 503, "ill health")
        assert gateway.gauge("running") == 1


def test_a_run_is_held_back_until_a_drain_is_over(folder):
    state, ran = {"draining": True}, []

    def respond(request):
        if "op" in request:
            return [{"id": request["id"], "slots": 1, **state}]
        ran.append(state["draining"])
        return [result(id=request["id"])]

    with scripted(folder, respond) as endpoint, Gateway(endpoint) as gateway:
        with ThreadPoolExecutor() as threads:
            waiting = threads.submit(gateway.exec, "lua", "")
            wait_until(lambda: gateway.gauge("waiting"), "the request")
            health = gateway.get("/healthz")
            state["draining"] = False

            assert health[0] == 503 and b"snipd is stopping" in health[1]
            assert (waiting.result()[0], ran, gateway.get("/healthz")[0]) == (200, [False], 200)


def test_health_is_503_while_the_socket_is_held_for_a_daemon_that_is_away(start):
    daemon = start()
    daemon.process.terminate()
    daemon.process.wait()
    with Gateway(daemon) as gateway, socket.socket(socket.AF_UNIX) as held:
        assert gateway.get("/healthz")[0] == 503
        held.bind(str(daemon.socket))
        held.listen()

        status, answer = gateway.get("/healthz")

    assert status == 503 and b"snipd does not answer" in answer


def test_a_gateway_with_all_its_connections_taken_still_answers(start):
    def few_files():
        resource.setrlimit(resource.RLIMIT_NOFILE, (100, 100))

    daemon = start(LONG_POLICY + ONE_SLOT)
    with Gateway(daemon, preexec_fn=few_files) as gateway:
        with contextlib.ExitStack() as stack:
            clients = [stack.enter_context(contextlib.closing(gateway.connect())) for _ in range(4)]
            for client in clients:
                client.request("POST", "/run_code", ENDLESS, BEARER)
            wait_running(daemon, 1)
            wait_until(lambda: gateway.gauge("waiting") == 3, "the queue")

            for _ in range(100):
                status, reply = gateway.run_code("lua", "print(1)")
                assert status == 504 and "too many connections" in reply.error.message
            assert gateway.get("/healthz")[0] == 200

        wait_until(lambda: gateway.run_code("lua", "print(1)")[0] == 200, "room")


def test_with_a_stop_delay_every_request_is_answered_and_its_client_sent_elsewhere(start):
    daemon = start(LONG_POLICY + ONE_SLOT)
    body = json.dumps({"language": "lua", "code": "print(1)"})
    with Gateway(daemon, "--stop-delay", "1h") as gateway, contextlib.ExitStack() as stack:
        clients = [stack.enter_context(contextlib.closing(gateway.connect())) for _ in range(3)]
        hog, early, late = clients
        hog.request("POST", "/run_code", ENDLESS, BEARER)
        wait_running(daemon, 1)
        early.request("POST", "/run_code", body, BEARER)
        gateway.process.terminate()
        wait_until(lambda: gateway.get("/healthz")[0] == 503, "ill health")
        late.request("POST", "/run_code", body, BEARER)
        wait_until(lambda: gateway.gauge("waiting") == 2, "both requests")
        assert b"\nsnipd_running 1\n" in gateway.get("/metrics")[1]

        gateway.process.terminate()
        wait_until(lambda: not listens(gateway), "the port to close")
        gateway.process.terminate()
        hog.close()

        for answer in early.getresponse(), late.getresponse():
            assert answer.headers["Connection"] == "close"
            assert json.load(answer)["run_result"]["stdout"] == "1\n"
        assert gateway.process.wait(PATIENCE) == 0


def test_a_stop_delay_ends_by_itself(daemon):
    with Gateway(daemon, "--stop-delay", "100ms") as gateway:
        gateway.process.terminate()

        assert gateway.process.wait(PATIENCE) == 0


def listens(gateway):
    with contextlib.suppress(ConnectionError), gateway.dial():
        return True
    return False
