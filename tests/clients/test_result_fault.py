"""No client passes off a result with `fault` as the program's own.

A sound daemon gives none on demand, so a real one's results are altered on their way.
"""

import json

import pytest
from agents.gateway import Gateway
from agents.mcp_host import Host
from snipctl_support import TROUBLE, scripted

TIMES = {"duration_ms": 1200, "cpu_wait_ms": 950.5}


def altering(daemon, folder, **changes):
    def respond(request):
        return [{**daemon.ask(**request), **({} if "op" in request else changes)}]

    return scripted(folder, respond)


@pytest.fixture(params=[("internal", "error", 125), ("overload", "timeout", 124),
                        ("overload", "error", 125)], ids=str)  # fmt: skip
def faulty(request, daemon, folder):
    fault, status, exit_code = request.param
    with altering(daemon, folder, fault=fault, status=status, exit_code=exit_code, **TIMES) as end:
        end.fault = fault
        yield end


def test_run_code_says_sandbox_error(faulty):
    with Gateway(faulty) as gateway:
        status, reply = gateway.run_code("lua", "print(1)")

        assert gateway.exec("lua", "")[1].fault == faulty.fault
        assert f'outcome="{faulty.fault}"}} 2' in gateway.get("/metrics")[1].decode()
    assert (status, reply.status) == (200, "SandboxError")
    assert (reply.run_result["status"], reply.run_result["return_code"]) == ("Error", None)


def test_execution_time_leaves_out_the_wait_for_a_processor(daemon, folder):
    with altering(daemon, folder, **TIMES) as endpoint, Gateway(endpoint) as gateway:
        _, reply = gateway.run_code("lua", "")

    assert (reply.status, reply.run_result["execution_time"]) == ("Success", 0.2495)


def test_mcp_tells_the_model(faulty):
    with Host(faulty) as host:
        schema = host.tools()["repl"].outputSchema["properties"]
        result = host.call("lua", "")

    assert (result.data.fault, result.data.cpu_wait_ms) == (faulty.fault, 950.5)
    assert result.data.keys() <= schema.keys() and result.isError
    assert f"not the code's fault ({faulty.fault})" in result.text


def test_batch_counts_them_apart(faulty):
    done = faulty.snipctl("batch", "-l", "lua", input='{"code":""}\n')

    assert json.loads(done.stdout)["fault"] == faulty.fault and done.returncode == TROUBLE
    assert "1 done: 0 ok, 0 failed, 0 refused, 1 with a fault" in done.stderr
