"""Time and the daemon's memory at a usual size and at ten times it, which is often the limit."""

import contextlib
import functools
import json
import resource
import statistics
from pathlib import Path

import host
import measure
from harness import encode
from report import figures, target

KIB, MIB = 1 << 10, 1 << 20
REPEATS = 5
# Ten times the size may cost this many times as much; a square would cost a hundred.
MOST_GROWTH = 15
POLICY = """
[daemon]
queue_per_slot = 1024
max_connections = 4096
[tier pure]
timeout = 10s
max_timeout = 10s
"""


def requests(count, stdout="", **fields):
    """Prepares the lines, and gives a function that sends them all and then checks each reply."""
    lines = "".join(
        json.dumps({"id": n, "language": "shell", "code": "", **fields}) + "\n"
        for n in range(count)
    ).encode()

    def act(daemon, link):
        link.send_raw(lines)
        for _ in range(count):
            reply = link.read()
            assert reply.get("status") == "ok" and reply.stdout == stdout, str(reply)[:500]

    return act


def code(size):
    return requests(1, language="lua", code='x = "a"\n' * (size // 8))


def stdin(size):
    return requests(1, f"{size}\n", code="wc -c", stdin="1234567\n" * (size // 8))


def file_size(size):
    return requests(1, files={"data": encode(bytes(size))}, fetch=["*"])


def file_count(count):
    return requests(1, files={f"file-{n}": encode(b"x") for n in range(count)}, fetch=["*"])


def fetch_patterns(count):
    """As when a caller names each file that it wants."""
    names = [f"file-{n}" for n in range(count)]
    return requests(1, files=dict.fromkeys(names, ""), fetch=names)


def args(count):
    return requests(1, f"{count}\n", code="echo $#", args=["argument"] * count)


def env(count):
    variables = {f"VARIABLE_{n}": "x" * 1000 for n in range(count)}
    return requests(1, language="lua", env=variables)


def json_input(size):
    rows = [{"n": 123456}] * (size // len('{"n": 123456}, '))
    return requests(1, language="lua", tier="pure", code="emit(#input)", input=rows)


def output(size):
    return requests(1, "y\n" * (size // 2), code=f"yes | head -c {size}")


def pipelined(count):
    return requests(count, language="lua")


def connections(count):
    def act(daemon, link):
        with contextlib.ExitStack() as stack:
            links = [stack.enter_context(daemon.connect()) for _ in range(count)]
            for each in links:
                each.send(language="lua", code="")
            assert all(each.read().status == "ok" for each in links)

    return act


def reloading(policy):
    def act(daemon, link):
        reloads = link.ask(op="status").reloads
        daemon.reload(POLICY + policy)
        assert link.ask(op="status").reloads == reloads + 1, daemon.log()
        assert link.ask(op="info").languages and link.ask(language="lua", code="").status == "ok"

    return act


def policy_users(count):
    return reloading("".join(f"[user {5000 + n}]\ntiers = pure\n" for n in range(count)))


def policy_lines(count):
    hosts = "".join(f"allow_hosts += host-{n}.example:443\n" for n in range(count))
    return reloading(f"[tier network]\n{hosts}")


def cpu_ms(pids):
    return sum(int(host.read(f"/proc/{pid}/schedstat").split()[0]) for pid in pids) / 1e6


def peak_mib(pids):
    return sum(int(host.status_of(pid)["VmHWM"].split()[0]) for pid in pids) / KIB


def costs(act):
    """Medians of time and of the monitor's and front's CPU, and the rise in their peak memory."""
    with measure.private_daemon(POLICY) as daemon, daemon.connect() as link:
        link.ask(language="lua", code="")
        pids = [daemon.process.pid, *host.children(daemon.process.pid, "snipd-front")]
        for pid in pids:
            Path(f"/proc/{pid}/clear_refs").write_text("5")
        at_rest, times, cpus = peak_mib(pids), [], []
        for _ in range(REPEATS):
            measure.settle(link)
            before = cpu_ms(pids)
            times.append(measure.elapsed_ms(lambda: act(daemon, link)))
            cpus.append(cpu_ms(pids) - before)
        return {
            "ms": statistics.median(times),
            "CPU ms": statistics.median(cpus),
            "MiB": peak_mib(pids) - at_rest,
        }


def scale(name, prepare, usual, options):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    small, large = costs(prepare(usual)), costs(prepare(10 * usual))
    cells = {"What": name, "Size": usual}
    for unit in small:
        cells.update({unit: small[unit], f"{unit} at 10x": large[unit]})
    yield figures("Time, and the daemon's CPU and added peak memory, by size", cells)
    # Less than one of any unit is noise.
    growth = max(large[unit] / max(small[unit], 1) for unit in small)
    yield target(f"{name}: the greatest growth at 10x", growth, MOST_GROWTH)


USUAL = {
    "code": (code, 100 * KIB),
    "stdin": (stdin, 4 * MIB),
    "file-size": (file_size, 4 * MIB),
    "file-count": (file_count, 100),
    "fetch-patterns": (fetch_patterns, 100),
    "args": (args, 1000),
    "env": (env, 100),
    "input": (json_input, 200 * KIB),
    "output": (output, 100 * KIB),
    "pipelined": (pipelined, 50),
    "connections": (connections, 100),
    "policy-users": (policy_users, 500),
    "policy-lines": (policy_lines, 200),
}
ROWS = {f"scale/{name}": functools.partial(scale, name, *row) for name, row in USUAL.items()}
