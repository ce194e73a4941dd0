"""Two daemons, each with a gateway, behind real HAProxy with the shipped configuration."""

import contextlib
import socket
import subprocess
import types
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents.common import killed
from agents.gateway import TOKEN, Gateway, Server
from harness import ROOT, wait_until

IN_FLIGHT = 256


@pytest.fixture
def fleet(start, tmp_path):
    daemons = [start(), start()]
    with contextlib.ExitStack() as stack:
        gateways = [stack.enter_context(Gateway(d)) for d in daemons]
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1024))
        config = (ROOT / "client/http/haproxy.cfg").read_text()
        config = config.replace("127.0.0.1:8000", f"fd@{listener.fileno()}")
        for shipped, gateway in zip((8081, 8082), gateways):
            config = config.replace(f"127.0.0.1:{shipped}\n", f"127.0.0.1:{gateway.port}\n")
        (tmp_path / "haproxy.cfg").write_text(config)
        log = tmp_path / "log"
        haproxy = subprocess.Popen(
            ["/usr/sbin/haproxy", "-db", "-f", tmp_path / "haproxy.cfg"],
            pass_fds=[listener.fileno()], stderr=stack.enter_context(log.open("wb")),
        )  # fmt: skip
        stack.callback(haproxy.wait)
        stack.callback(haproxy.terminate)
        front = Server(listener.getsockname()[1])
        yield types.SimpleNamespace(daemons=daemons, gateways=gateways, front=front, log=log)


def test_every_request_is_answered_correctly_though_a_daemon_is_killed(fleet):
    def square(n):
        code = "import time; time.sleep(0.05); print(int(input()) ** 2)"
        path, limit = [("run_code", "memory_limit_MB"), ("v1/exec", "memory_mb")][n % 2]
        body = {"language": "python", "code": code, "stdin": str(n), limit: 128}
        status, reply = fleet.front.post(f"/t/{TOKEN}/{path}", body, headers={})
        return status, (reply.get("run_result") or reply).get("stdout", reply)

    def held(gateway):
        return gateway.gauge("waiting") + gateway.gauge("running")

    numbers = range(IN_FLIGHT * 2)
    victim, gateway = fleet.daemons[0], fleet.gateways[0]
    with ThreadPoolExecutor(IN_FLIGHT) as threads:
        answers = threads.map(square, numbers)
        wait_until(lambda: victim.ask(op="status").results.get("ok", 0) > 20, "some results")
        assert held(gateway) > 0
        with killed(victim):
            answers = list(answers)

    assert answers == [(200, f"{n * n}\n") for n in numbers]
    assert b'route="/run_code",code="504"' in gateway.get("/metrics")[1]


def test_with_no_daemon_up_run_code_is_504_and_the_log_has_no_token(fleet):
    def ask():
        body = b'{"language":"lua","code":"print(1)"}'
        return fleet.front.request("POST", f"/t/{TOKEN}/run_code", body, headers={})[0]

    assert ask() == 200
    with killed(fleet.daemons[0]), killed(fleet.daemons[1]):
        assert ask() == 504
        wait_until(lambda: "no server available" in fleet.log.read_text(), "HAProxy to notice")
        assert ask() == 504
        assert fleet.front.get("/healthz")[0] == 503
    wait_until(lambda: ask() == 200, "the fleet to return")

    assert " 504 " in fleet.log.read_text() and TOKEN[:16] not in fleet.log.read_text()
