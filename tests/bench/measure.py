"""Ways to run a snippet, and ways to time them. Every run's output is checked."""

import contextlib
import dataclasses
import json
import math
import os
import shutil
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Daemon, wait_until

IN_FLIGHT = 8
PATH = "/usr/local/bin:/usr/bin:/usr/local/lib/snipd-runtimes/bin"
# The plain command for each language, to which a file's path is added, and that file's name.
INTERPRETERS = {
    "python": (["/usr/bin/python3"], "main.py"),
    "javascript": (["node"], "main.js"),
    "typescript": (["bun"], "main.ts"),
    "sql": (["sqlite3", "-csv", "-header", "-bail", ":memory:"], "main.sql"),
    "ruby": (["ruby"], "main.rb"),
    "shell": (["bash"], "main.sh"),
    "lua": (["lua5.4"], "main.lua"),
}
CPP_OPTIONS = ["-std=gnu++20", "-O2", "-pthread"]  # as in the shipped policy
BUBBLEWRAP = """
    --unshare-all --die-with-parent --new-session --ro-bind /usr /usr --ro-bind /etc /etc
    --symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64
    --proc /proc --dev /dev --tmpfs /tmp
""".split()


@dataclasses.dataclass
class Snippet:
    language: str
    code: str
    stdout: str | None = "42\n"  # None: anything
    fields: dict = dataclasses.field(default_factory=dict)  # over the request's own


def find(program):
    path = shutil.which(program, path=PATH)
    assert path, f"{program} is not installed"
    return path


def compile_cpp(code, folder):
    (folder / "main.cpp").write_text(code)
    command = [find("g++"), *CPP_OPTIONS, "main.cpp", "-o", "main"]
    subprocess.run(command, cwd=folder, env={"PATH": PATH}, check=True)
    return str(folder / "main")


def plain_command(snippet, folder):
    if snippet.language == "cpp":
        return [compile_cpp(snippet.code, folder)]
    (program, *arguments), name = INTERPRETERS[snippet.language]
    file = folder / name
    file.write_text(snippet.code)
    return [find(program), *arguments, f".read {file}" if snippet.language == "sql" else str(file)]


class Process:
    """A snippet run by its plain interpreter or as a ready binary, bare or in bubblewrap."""

    def __init__(self, snippet, folder, wrapped):
        self.snippet = snippet
        home = tempfile.mkdtemp(dir=folder)
        self.command = plain_command(snippet, Path(home))
        self.env = {"PATH": PATH, "HOME": home, "LANG": "C.UTF-8"}
        if wrapped:
            bind = ["--bind", home, home]
            self.command[:0] = [find("bwrap"), *BUBBLEWRAP, *bind]

    def run(self, stdin=os.devnull):
        # posix_spawn, because subprocess would add its own cost to the baseline.
        source, sink = os.pipe()
        actions = [(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0)]
        actions.append((os.POSIX_SPAWN_DUP2, sink, 1))
        pid = os.posix_spawn(self.command[0], self.command, self.env, file_actions=actions)
        os.close(sink)
        with open(source, "rb", buffering=0) as pipe:
            output = pipe.readall().decode()
        status = os.waitpid(pid, 0)[1]
        assert status == 0 and self.snippet.stdout in (None, output), (self.command, status, output)
        return output

    def finish_times(self, seconds):
        return finish_times(self.run, seconds)


class Sandboxed:
    """A snippet run by snipd, over one connection."""

    def __init__(self, snippet, connection):
        self.snippet = snippet
        self.connection = connection
        request = {"language": snippet.language, "code": snippet.code, **snippet.fields}
        self.line = json.dumps(request).encode() + b"\n"

    def send(self):
        self.connection.socket.sendall(self.line)

    def receive(self):
        reply = self.connection.read()
        assert reply.get("status") == "ok", reply
        output = f"{reply['value']}\n" if "value" in reply else reply["stdout"]
        assert self.snippet.stdout in (None, output), reply
        return output

    def run(self):
        self.send()
        return self.receive()

    def finish_times(self, seconds):
        start, times = time.perf_counter(), []
        for _ in range(IN_FLIGHT):
            self.send()
        in_flight = IN_FLIGHT
        while in_flight:
            self.receive()
            times.append(time.perf_counter() - start)
            if times[-1] < seconds:
                self.send()
            else:
                in_flight -= 1
        return times


@contextlib.contextmanager
def private_daemon(policy=""):
    daemon = Daemon(policy, stretched=False)
    try:
        yield daemon
    finally:
        daemon.stop()


def scratch_folder():
    """On a disk, so that it can be a workspace."""
    return tempfile.TemporaryDirectory(prefix="snipd-bench-", dir="/var/tmp")


@contextlib.contextmanager
def contenders(snippet):
    """Gives the three ways to run `snippet`, by name, and a function that waits for warm pools."""
    with private_daemon() as daemon, daemon.connect() as connection, scratch_folder() as folder:
        ways = {
            "snipd": Sandboxed(snippet, connection),
            "bare": Process(snippet, folder, wrapped=False),
            "bubblewrap": Process(snippet, folder, wrapped=True),
        }
        for way in ways.values():
            for _ in range(3):
                way.run()
        yield ways, lambda: settle(connection, parked="session" not in snippet.fields)


def settle(connection, parked=True):
    """Waits until no sandbox is being built and, unless the run needs none, one is parked."""

    def warm():
        pools = connection.ask(op="status").pools
        ready = not parked or any(pool["parked"] for pool in pools)
        return ready and not any(pool["building"] for pool in pools)

    wait_until(warm, "warm pools")


def elapsed_ms(action):
    start = time.perf_counter()
    action()
    return (time.perf_counter() - start) * 1000


def sample(snippet, count, measure=elapsed_ms):
    """`count` figures for each way, taken in turns so that all meet the same noise."""
    turn = math.ceil(count / 10)
    with contenders(snippet) as (ways, wait_warm):
        samples = {name: [] for name in ways}
        for done in range(0, count, turn):
            for name, way in ways.items():
                for _ in range(min(turn, count - done)):
                    wait_warm()
                    samples[name].append(measure(way.run))
    return samples


def percentile(values, percent):
    """By nearest rank."""
    return sorted(values)[math.ceil(len(values) * percent / 100) - 1]


def finish_times(action, seconds):
    """Repeats `action` on IN_FLIGHT threads for `seconds`; gives each call's end, late or not."""
    start = time.perf_counter()

    def repeat(_):
        times = []
        while not times or times[-1] < seconds:
            action()
            times.append(time.perf_counter() - start)
        return times

    with ThreadPoolExecutor(IN_FLIGHT) as threads:
        return sorted(sum(threads.map(repeat, range(IN_FLIGHT)), []))
