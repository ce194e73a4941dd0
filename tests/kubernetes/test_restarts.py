"""Three machines are restarted in turn behind HAProxy, under a trainer's load."""

import contextlib
import itertools
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents.gateway import TOKEN, Gateway, haproxy
from harness import PATIENCE, wait_until

IN_FLIGHT = 256
PROGRAMS = [
    ("python", "import time; time.sleep(0.05); print(int(input()) ** 2)"),
    ("c", '#include <stdio.h>\nint main() { long n; scanf("%ld", &n); printf("%ld\\n", n * n); }'),
]


class Machine(contextlib.ExitStack):
    """A daemon, and a gateway whose port stays reserved while it is away."""

    def __init__(self, daemon, options):
        super().__init__()
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        self.daemon, self.options, self.port = daemon, options, holder.getsockname()[1]
        self.start_gateway()

    def start_gateway(self):
        self.gateway = Gateway(self.daemon, "--listen", f"127.0.0.1:{self.port}", *self.options)
        self.enter_context(self.gateway)
        # A second signal ends a delay.
        self.callback(self.gateway.process.send_signal, signal.SIGINT)

    def is_at_work(self):
        return self.daemon.ask(op="status").results.get("ok", 0) > 10 and self.held()

    def held(self):
        return self.gateway.gauge("waiting") + self.gateway.gauge("running")

    def restart_once_stopped(self):
        assert self.gateway.process.wait(PATIENCE * 2) == 0
        self.daemon.process.terminate()
        assert self.daemon.process.wait(PATIENCE) == 0
        self.daemon.start()
        self.start_gateway()


@contextlib.contextmanager
def trainer(front):
    """Keeps as many requests open as verl does, and tries none twice. All must come out right."""
    numbers, over = itertools.count(), threading.Event()

    def work():
        lost = []
        while not over.is_set():
            n = next(numbers)
            language, code = PROGRAMS[n % 2]
            body = {"language": language, "code": code, "stdin": str(n), "memory_limit_MB": 1024}
            status, reply = front.post(f"/t/{TOKEN}/run_code", body, headers={})
            if (status, (reply.get("run_result") or {}).get("stdout")) != (200, f"{n * n}\n"):
                lost.append((status, reply))
        return lost

    with ThreadPoolExecutor(IN_FLIGHT) as threads:
        workers = [threads.submit(work) for _ in range(IN_FLIGHT)]
        try:
            yield
        finally:
            over.set()
    print(next(numbers), "requests")
    assert [failure for worker in workers for failure in worker.result()] == []


@pytest.mark.parametrize("retries", [True, False], ids=["with_retries", "with_a_stop_delay"])
def test_no_request_is_lost(start, tmp_path, retries):
    """A Kubernetes Service is a balancer that never tries again."""
    options, more = ([], "") if retries else (["--stop-delay", "1h"], "    retries 0\n")
    with contextlib.ExitStack() as stack:
        # Few slots, so that requests also wait in the gateways.
        daemons = [start("[daemon]\nslots_per_cpu = 8\n") for _ in range(3)]
        machines = [stack.enter_context(Machine(daemon, options)) for daemon in daemons]
        front, log = stack.enter_context(haproxy(tmp_path, [m.port for m in machines], more))

        with trainer(front):
            for number, machine in enumerate(machines):
                wait_until(lambda: all(m.is_at_work() for m in machines), "all to be at work")
                machine.gateway.process.terminate()
                if not retries:
                    wait_until(lambda: f"gateway{number} is DOWN" in log.read_text(), "HAProxy")
                    wait_until(lambda: not machine.held(), "its last requests")
                    machine.gateway.process.terminate()
                machine.restart_once_stopped()
            wait_until(machines[-1].is_at_work, "the last to be back")
