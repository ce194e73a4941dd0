"""Two daemons, each with a gateway, behind real HAProxy with the shipped configuration."""

import types
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents.common import killed
from agents.gateway import TOKEN, Gateway, haproxy
from harness import wait_until

IN_FLIGHT = 256


@pytest.fixture
def fleet(start, tmp_path):
    daemons = [start(), start()]
    with Gateway(daemons[0]) as first, Gateway(daemons[1]) as second:
        with haproxy(tmp_path, [first.port, second.port]) as (front, log):
            gateways = [first, second]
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
