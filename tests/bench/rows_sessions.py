"""What `recover` adds to a call of a Python session, beside a bare fork of that interpreter."""

import functools
import statistics

import measure
from measure import elapsed_ms
from report import figures, target

POLICY = "[defaults]\nmax_memory = 2G\n"
LOADS = {
    "fresh": "",
    "arrays": "import numpy; data = numpy.ones(1 << 27)",
    "objects": "data = [f'{n:0100}' for n in range(6_400_000)]",
}
# A fork costs its making and its end, and a keeper has both too.
FORK = """
import os, time
def fork_ms():
    start = time.perf_counter()
    os.waitpid(os.fork() or os._exit(0), 0)
    print((time.perf_counter() - start) * 1000)
def await_keeper():
    while sum(map(str.isdigit, os.listdir('/proc'))) > 1:
        time.sleep(0.0001)
def read_mib():
    print(int(open('/proc/self/io').read().split()[1]) / 2**20)
"""
FILES, FILE_MIB = 20, 5


def call(link, code, **fields):
    reply = link.ask(language="python", session="bench", memory_mb=2048, code=code, **fields)
    assert reply.get("status") == "ok" and not reply.stderr, reply
    return reply.stdout


def recover_cost(load, options):
    """A keeper ends after the answer, so a second call waits for that, and both are timed."""

    def two_calls(recover):
        call(link, "x = 1", recover=recover)
        call(link, "await_keeper()")

    samples = {"Plain": [], "With recover": [], "Bare fork": []}
    with measure.private_daemon(POLICY) as daemon, daemon.connect() as link:
        call(link, FORK + LOADS[load], timeout_ms=60_000)
        for _ in range(options.samples if load == "fresh" else options.samples // 5 + 1):
            samples["Plain"].append(elapsed_ms(lambda: two_calls(False)))
            samples["With recover"].append(elapsed_ms(lambda: two_calls(True)))
            samples["Bare fork"].append(float(call(link, "fork_ms()")))
    cells = {way: statistics.median(times) for way, times in samples.items()}
    yield figures(f"Two calls of a Python session ({load}), p50 in ms", cells)
    added = cells["With recover"] - cells["Plain"]
    yield target(f"recover ({load}): added time / bare fork", added / cells["Bare fork"], 3)


def recover_files(options):
    with measure.private_daemon(POLICY) as daemon, daemon.connect() as link:
        write = f"open(str(n), 'wb').write(os.urandom({FILE_MIB} << 20))"
        call(link, f"{FORK}for n in range({FILES}): {write}")
        times, read = {}, {}
        for case, change in ("All new", ""), ("None changed", ""), ("One changed", f"{write};"):
            before = float(call(link, "read_mib()", recover=case != "All new"))
            call(link, change, recover=case != "All new")
            times[case] = elapsed_ms(lambda: call(link, "", recover=True))
            read[case] = float(call(link, "read_mib()", recover=True)) - before
    title = f"A call with recover and {FILES} scratch files of {FILE_MIB} MiB"
    yield figures(f"{title}, in ms", times)
    yield figures(f"{title}: MiB read", read)
    yield target("recover: bytes read / bytes changed", read["One changed"] / FILE_MIB, 1.1)


ROWS = {f"recover/{load}": functools.partial(recover_cost, load) for load in LOADS}
ROWS["recover/files"] = recover_files
