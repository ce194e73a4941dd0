"""Compiling, many cases for one program, and buffered output."""

import contextlib
import functools
import json
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import host
import measure
from agents.gateway import Gateway
from measure import IN_FLIGHT, Snippet, elapsed_ms, percentile
from report import figures, target

CASES = [{"stdin": f"{n} 7\n", "expected": f"{n + 7}\n"} for n in range(100)]
CPP = "#include <{}>\nint main() {{ int a, b; std::cin >> a >> b; std::cout << a + b << '\\n'; }}\n"
SUMS = {"python": "print(sum(map(int, input().split())))", "cpp": CPP.format("iostream")}
GO = 'package main\nimport "fmt"\nfunc main() { fmt.Println("NONCE") }\n'
# The least that the rate of cases may be, as a multiple of bubblewrap's.
RATE_TARGETS = {"python": 4, "cpp": 1}
# It times itself, so that a quick start cannot hide slow prints.
PRINTS = """
import sys, time
start = time.process_time()
for n in range(100_000):
    print(n)
sys.stdout.flush()
print((time.process_time() - start) * 1000)
"""


def turns(options):
    return max(1, options.samples // 30)


def medians(ways, count, between):
    """Each of `ways` gives a figure. They take turns, so that all meet the same noise."""
    samples = {name: [] for name in ways}
    for name in list(ways) * count:
        between()
        samples[name].append(ways[name]())
    return {name: percentile(values, 50) for name, values in samples.items()}


def on_every_case(action):
    with ThreadPoolExecutor(IN_FLIGHT) as threads:
        return elapsed_ms(lambda: list(threads.map(action, range(len(CASES)))))


def unseen(code):
    """So that no cache has it."""
    return f"{code}// {uuid.uuid4().hex}\n"


def is_preparing(pid):
    """True if this process, or one beneath it, is a language's `prepare` script."""
    script = "".join(host.read(f"/proc/{pid}/cmdline").split("\0")[1:2])
    children = host.read(f"/proc/{pid}/task/{pid}/children").split()
    return script.endswith("/prepare.sh") or any(map(is_preparing, children))


@contextlib.contextmanager
def prepared(language, code):
    """Gives a daemon that has run `code`, and whose prepared files are complete."""
    with measure.private_daemon() as daemon, daemon.connect() as link:
        reply = link.ask(language=language, code=code, cases=[{"stdin": CASES[0]["stdin"]}])
        assert reply.get("status") == "ok", reply
        while is_preparing(daemon.process.pid):
            time.sleep(0.2)
        yield daemon, link


def bare_compilation_ms(code):
    with measure.scratch_folder() as folder:
        return elapsed_ms(lambda: measure.compile_cpp(code, Path(folder)))


def compile_afresh(link, language, code, stdout, **fields):
    reply = link.ask(language=language, code=code, **fields)
    assert reply.get("stdout") == stdout and not reply.compile["cached"], reply
    return reply


def cases(language, options):
    """snipd has the program in its cache, as the others have it ready."""
    code = SUMS[language]
    line = json.dumps({"language": language, "code": code, "cases": CASES}).encode() + b"\n"

    def judge():
        link.send_raw(line)
        reply = link.read()
        assert reply.get("passed") == len(CASES), str(reply)[:2000]

    def spawn(process, number):
        assert process.run(f"{folder}/{number}.in") == CASES[number]["expected"]

    with prepared(language, code) as (_, link), measure.scratch_folder() as folder:
        for number, case in enumerate(CASES):
            Path(folder, f"{number}.in").write_text(case["stdin"])
        ways = {"snipd": functools.partial(elapsed_ms, judge)}
        for way, wrapped in ("bare", False), ("bubblewrap", True):
            process = measure.Process(Snippet(language, code, None), folder, wrapped)
            ways[way] = functools.partial(on_every_case, functools.partial(spawn, process))
        judge()
        times = medians(ways, turns(options), lambda: measure.settle(link))
    rates = {way: len(CASES) * 1000 / ms for way, ms in times.items()}
    yield figures(f"Cases a second, {len(CASES)} to a request", {"Language": language, **rates})
    ratio, least = rates["snipd"] / rates["bubblewrap"], RATE_TARGETS[language]
    yield target(f"{language} cases: rate / bubblewrap", ratio, at_least=least)


def run_code(options):
    """A request for each case, as verl sends them, of a program that snipd has not seen."""

    def ask(code, number):
        _, reply = gateway.run_code("cpp", code, stdin=CASES[number]["stdin"])
        assert reply.status == "Success", reply
        assert reply.run_result["stdout"] == CASES[number]["expected"], reply

    with prepared("cpp", SUMS["cpp"]) as (daemon, link), Gateway(daemon) as gateway:
        for header in "bits/stdc++.h", "iostream":
            code = CPP.format(header)
            ways = {
                "snipd": lambda: on_every_case(functools.partial(ask, unseen(code))),
                "one bare compilation": lambda: bare_compilation_ms(code),
            }
            times = medians(ways, turns(options), lambda: measure.settle(link))
            title = f"{len(CASES)} /run_code requests for one C++ program, in ms"
            yield figures(title, {"Header": header, **times})
            ratio = times["snipd"] / times["one bare compilation"]
            yield target(f"/run_code with {header}: time / bare compilation", ratio, 2)


def header(options):
    """snipd's time is the whole request's, with the run."""
    code, case = CPP.format("bits/stdc++.h"), CASES[0]

    def ask():
        compile_afresh(link, "cpp", unseen(code), case["expected"], stdin=case["stdin"])

    with prepared("cpp", code) as (_, link):
        ways = {"snipd": lambda: elapsed_ms(ask), "bare": lambda: bare_compilation_ms(code)}
        times = medians(ways, turns(options), lambda: measure.settle(link))
    yield figures("Compiling with bits/stdc++.h, in ms", times)
    yield target("bits/stdc++.h: time / bare", times["snipd"] / times["bare"], 0.5)


def go(options):
    def cpu_ms():
        nonce = uuid.uuid4().hex
        reply = compile_afresh(link, "go", GO.replace("NONCE", nonce), f"{nonce}\n")
        return float(reply.compile["cpu_ms"] + reply.cpu_ms)

    with prepared("go", GO) as (_, link):
        median = medians({"go": cpu_ms}, turns(options), lambda: measure.settle(link))["go"]
    yield target("Go's hello world: ms of CPU to compile and run", median, 1000)


def prints(options):
    snippet = Snippet("python", PRINTS, None, {"buffered": True})
    samples = measure.sample(snippet, turns(options), lambda run: float(run().split()[-1]))
    times = {way: percentile(values, 50) for way, values in samples.items()}
    yield figures("100,000 buffered prints, in ms of CPU", times)
    yield target("buffered prints: CPU / bare", times["snipd"] / times["bare"], 1.3)


ROWS = {
    **{f"judging/{language}": functools.partial(cases, language) for language in SUMS},
    "judging/run_code": run_code,
    "judging/header": header,
    "judging/go": go,
    "judging/prints": prints,
}
