"""Latency, sustained rate and the cold first run for each language, and the daemon at rest."""

import dataclasses
import functools
import gzip
import json
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import floor
import measure
from harness import wait_until
from measure import IN_FLIGHT, Snippet, elapsed_ms, percentile
from report import figures, target

PURE = {"tier": "pure", "code": "emit(6 * 7)"}
LANGUAGES = {
    "python": Snippet("python", "print(6 * 7)"),
    "javascript": Snippet("javascript", "console.log(6 * 7)"),
    "typescript": Snippet("typescript", "const n: number = 6; console.log(n * 7)"),
    "sql": Snippet("sql", "select 6 * 7 as n;", "n\n42\n"),
    "ruby": Snippet("ruby", "puts 6 * 7"),
    "shell": Snippet("shell", "echo $((6 * 7))"),
    "lua": Snippet("lua", "print(6 * 7)"),
}
SNIPPETS = {
    **LANGUAGES,
    "pure-javascript": dataclasses.replace(LANGUAGES["javascript"], fields=PURE),
    "pure-lua": dataclasses.replace(LANGUAGES["lua"], fields=PURE),
    "pandas": Snippet("python", "import pandas\nprint(pandas.Series([20, 22]).sum())"),
    "session": dataclasses.replace(LANGUAGES["python"], fields={"session": "bench"}),
    "python-env": dataclasses.replace(LANGUAGES["python"], fields={"env": {"COLOUR": "blue"}}),
}
# The most that the median may be, as a share of another's.
LATENCY_TARGETS = {
    "python": (0.12, "bare"),
    "python-env": (0.12, "bare"),
    "javascript": (0.3, "bare"),
    "typescript": (0.4, "bare"),
    "sql": (0.35, "bubblewrap"),
    "ruby": (0.1, "bare"),
    "shell": (0.35, "bubblewrap"),
    "lua": (0.35, "bubblewrap"),
    "pure-javascript": (0.1, "bare"),
    "pure-lua": (0.35, "bubblewrap"),
    "pandas": (0.04, "bare"),
    "session": (0.06, "bare"),
    "workspace": (0.3, "bare"),
    "draft": (0.3, "bare"),
}
# The least that the sustained rate may be, as a multiple of bubblewrap's; for the others, 1.
RATE_TARGETS = {"python": 4, "ruby": 5, "javascript": 0.9}
HUMANEVAL_TARGET = 3.5
HUMANEVAL_TURNS = 5
CPU_LOOP = """
import time
def loop():
    total = 0
    for n in range(10_000_000):
        total += n & 7
start = time.perf_counter()
loop()
print((time.perf_counter() - start) * 1000)
"""


def latency(name, snippet, options):
    # pandas takes the baselines half a second a run.
    count = max(1, options.samples // 10) if name == "pandas" else options.samples
    cells = {
        f"{way} p{percent}": percentile(values, percent)
        for way, values in measure.sample(snippet, count).items()
        for percent in (50, 99)
    }
    yield figures("Latency in ms, with pools warm", {"Snippet": name, "Runs": count, **cells})
    share, other = LATENCY_TARGETS[name]
    yield target(f"{name}: p50 / {other}", cells["snipd p50"] / cells[f"{other} p50"], share)
    if name == "python":
        yield target("python: p99 / bare p50", cells["snipd p99"] / cells["bare p50"], 0.5)


def workspace_latency(options):
    with measure.scratch_folder() as folder:
        snippet = dataclasses.replace(LANGUAGES["python"], fields={"workspace": folder})
        yield from latency("workspace", snippet, options)


def floor_rate(kind, options):
    return floor.rate(kind, IN_FLIGHT, options.duration)


def floors(options):
    rates = {kind: floor_rate(kind, options) for kind in floor.COMMANDS}
    yield figures(f"The floor, runs a second, {IN_FLIGHT} in flight", rates)


def sustained(name, snippet, options):
    seconds = options.duration * (3 if name == "python" else 1)
    times = {}
    with measure.contenders(snippet) as (ways, wait_warm):
        for way in ways:
            wait_warm()
            times[way] = ways[way].finish_times(seconds)
    rates = {way: len(ends) / ends[-1] for way, ends in times.items()}
    share = rates["snipd"] / floor_rate("python" if name == "python" else "tiny", options)
    cells = {"Snippet": name, "Seconds": f"{seconds:g}", **rates, "snipd / floor": share}
    yield figures(f"Runs a second, {IN_FLIGHT} in flight", cells)
    ratio, least = rates["snipd"] / rates["bubblewrap"], RATE_TARGETS.get(name, 1)
    yield target(f"{name}: rate / bubblewrap", ratio, at_least=least)
    if name == "python":
        first = sum(end < seconds / 3 for end in times["snipd"])
        last = sum(seconds * 2 / 3 <= end < seconds for end in times["snipd"])
        yield target("python: rate in last third / first", last / max(first, 1), at_least=0.9)


def cold(name, snippet, _options):
    def first_run():
        with measure.private_daemon() as daemon, daemon.connect() as connection:
            return elapsed_ms(measure.Sandboxed(snippet, connection).run)

    median = percentile([first_run() for _ in range(3)], 50)
    yield figures("First run of a new daemon in ms, median of 3", {"Snippet": name, "ms": median})


def cpu_loop(options):
    """The loop times itself, so that a quick start cannot hide a slow run."""
    count = max(1, options.samples // 30)
    samples = measure.sample(Snippet("python", CPU_LOOP, None), count, lambda run: float(run()))
    medians = {way: percentile(values, 50) for way, values in samples.items()}
    yield figures("A CPU-bound loop in ms", {"Runs": count, **medians})
    yield target("CPU-bound loop: p50 / bare", medians["snipd"] / medians["bare"], 1.03)


def read_humaneval(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as lines:
        tasks = [json.loads(line) for line in lines if line.strip()]
    program = "{prompt}{canonical_solution}\n{test}\ncheck({entry_point})\n"
    return [program.format_map(task) for task in tasks]


def humaneval(options):
    label = "HumanEval: rate / bubblewrap"
    if not options.data:
        yield target(f"{label} (needs DATA=)", None, at_least=HUMANEVAL_TARGET)
        return
    programs = read_humaneval(options.data)
    requests = "".join(json.dumps({"language": "python", "code": code}) + "\n" for code in programs)

    def batch():
        done = daemon.snipctl("batch", "--jobs", IN_FLIGHT, input=requests)
        statuses = [json.loads(line).get("status") for line in done.stdout.splitlines()]
        assert statuses == ["ok"] * len(programs), done.stderr

    def spawn(wrapped):
        ways = [measure.Process(Snippet("python", c, None), folder, wrapped) for c in programs]
        with ThreadPoolExecutor(IN_FLIGHT) as threads:
            return elapsed_ms(lambda: list(threads.map(measure.Process.run, ways)))

    with measure.private_daemon() as daemon, measure.scratch_folder() as folder:
        batch()
        totals = {"snipd": [], "bare": [], "bubblewrap": []}
        with daemon.connect() as connection:
            for _ in range(HUMANEVAL_TURNS):
                measure.settle(connection)
                totals["snipd"].append(elapsed_ms(batch))
                measure.settle(connection)
                totals["bare"].append(spawn(wrapped=False))
                totals["bubblewrap"].append(spawn(wrapped=True))
    rates = {way: len(programs) * 1000 / measure.percentile(ms, 50) for way, ms in totals.items()}
    share = rates["snipd"] / floor_rate("python", options)
    cells = {"Programs": len(programs), **rates, "snipd / floor": share}
    yield figures(f"HumanEval through snipctl batch, runs a second, {IN_FLIGHT} in flight", cells)
    yield target(label, rates["snipd"] / rates["bubblewrap"], at_least=HUMANEVAL_TARGET)


def idle(options):
    def total(file, field):
        return sum(map(int, re.findall(rf"{field}:\s+(\d+)", (monitor / file).read_text())))

    with measure.private_daemon("[daemon]\nidle_timeout = 1s\n") as daemon:
        monitor = Path(f"/proc/{daemon.process.pid}")
        with daemon.connect() as connection:
            for snippet in LANGUAGES.values():
                measure.Sandboxed(snippet, connection).run()
        children = monitor / "task" / monitor.name / "children"
        wait_until(lambda: not children.read_text(), "the monitor to be alone")
        time.sleep(1)  # for the last sandbox's disposal
        before = total("status", r"\bvoluntary_ctxt_switches")
        time.sleep(options.duration)
        wakeups = total("status", r"\bvoluntary_ctxt_switches") - before
        pss_mib = total("smaps_rollup", r"\bPss") / 1024
    yield target("Idle: PSS in MiB", pss_mib, 10)
    yield target(f"Idle: wake-ups in {options.duration:g} s, with no watchdog", wakeups, 0)


def each(row, snippets):
    return {f"{row.__name__}/{n}": functools.partial(row, n, s) for n, s in snippets.items()}


ROWS = {
    **each(latency, SNIPPETS),
    "latency/workspace": workspace_latency,
    "floor": floors,
    **each(sustained, LANGUAGES),
    **each(cold, SNIPPETS),
    "cpu-loop": cpu_loop,
    "humaneval": humaneval,
    "idle": idle,
}
