"""Starts real daemons, and talks to them as a client would."""

import base64
import contextlib
import itertools
import json
import os
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The folder of the programs under test: a build, or an installed copy's bin.
BUILD = Path(os.environ.get("SNIP_TEST_BUILD", ROOT / "build")).resolve()
SNIPD = os.environ.get("SNIP_TEST_SNIPD", str(BUILD / "snipd"))
SNIPCTL = str(BUILD / "snipctl")
# How many times slower this machine is than a real one; an emulated guest sets it.
SLOW = int(os.environ.get("SNIP_TEST_SLOW", "1"))
PATIENCE = 60 * SLOW
# A time limit for a run that must get somewhere before it is stopped, on a busy machine too.
AMPLE_MS = 1500 * SLOW
# A prefix whose interpreters come before the system's; `make test-runtimes` sets it.
RUNTIMES = os.environ.get("SNIP_TEST_RUNTIMES")
RUN_PATH = "/usr/local/lib/snipd-runtimes/bin:/usr/local/bin:/usr/bin:/bin"
if RUNTIMES:
    RUN_PATH = f"{RUNTIMES}/bin:{RUN_PATH}"


def wait_until(condition, what):
    """Polls until `condition` gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01 * SLOW)
    return value


def encode(data):
    return base64.b64encode(data).decode()


def connect_as(sock, path, uid, gid, groups):
    """The daemon knows a caller by the process that connected, so that one is kept alive."""
    program = (
        "import socket, sys, time; s = socket.socket(fileno=0); s.connect(sys.argv[1]); s.close(); "
        "print(flush=True); time.sleep(3600)"
    )
    process = subprocess.Popen(
        ["/usr/bin/python3", "-ISc", program, path],
        stdin=sock, stdout=subprocess.PIPE, user=uid, group=gid, extra_groups=groups, cwd="/",
    )  # fmt: skip
    with process.stdout:
        assert process.stdout.readline(), f"uid {uid} could not connect"
    return process


class Reply(dict):
    """A reply whose fields are attributes too. `files` is decoded."""

    def __getattr__(self, name):
        assert name in self, f"no {name!r} in {str(self)[:2000]}"
        if name == "files":
            return {path: base64.b64decode(data) for path, data in self[name].items()}
        return Reply(self[name]) if name == "error" else self[name]


class Connection:
    def __init__(self, path, uid=0, gid=None, groups=()):
        self.socket = socket.socket(socket.AF_UNIX)
        self.peer = None
        if (uid, gid, groups) == (0, None, ()):
            self.socket.connect(str(path))
        else:
            self.peer = connect_as(self.socket, path, uid, uid if gid is None else gid, groups)
        self.socket.settimeout(PATIENCE * 2)
        self.lines = self.socket.makefile("rb")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self.lines.close()
        self.socket.close()
        if self.peer:
            self.peer.kill()
            self.peer.wait()

    def send_raw(self, data):
        # A caller who is turned away may find the socket shut, with the reason still to read.
        with contextlib.suppress(BrokenPipeError):
            self.socket.sendall(data)

    def send(self, **request):
        self.send_raw(json.dumps(request).encode() + b"\n")

    def read(self):
        line = self.lines.readline()
        assert line, "the daemon closed the connection"
        return Reply(json.loads(line))

    def ask(self, **request):
        self.send(**request)
        return self.read()


class Endpoint:
    """A daemon's socket, whoever started it."""

    def __init__(self, path):
        self.socket = Path(path)

    def connect(self, **identity):
        return Connection(self.socket, **identity)

    def ask(self, uid=0, gid=None, groups=(), **request):
        with self.connect(uid=uid, gid=gid, groups=groups) as connection:
            return connection.ask(**request)

    def run(self, language, code, **fields):
        return self.ask(language=language, code=code, **fields)

    def python(self, code, **fields):
        return self.run("python", code, **fields)

    def shell(self, code, **fields):
        return self.run("shell", code, **fields)

    @property
    def env(self):
        return {**os.environ, "SNIP_SOCKET": str(self.socket)}

    def snipctl(self, *args, **options):
        """Runs the client to its end. Output is text unless `text=False`."""
        defaults = {"capture_output": True, "text": True, "env": self.env, "timeout": PATIENCE * 2}
        if "input" not in options:
            defaults["stdin"] = subprocess.DEVNULL
        if "stdout" in options or "stderr" in options:
            del defaults["capture_output"]
        with open(SNIPCTL, "rb") as program:
            if "user" in options:  # who may be unable to reach the build
                fd = program.fileno()
                defaults |= {"executable": f"/proc/self/fd/{fd}", "pass_fds": [fd], "cwd": "/"}
            return subprocess.run([SNIPCTL, *map(str, args)], **{**defaults, **options})


def slow_policy():
    """Stretches the shipped time limits, which a slow or busy machine can miss."""
    return (
        f"[defaults]\ntimeout = {30 * SLOW}s\nmax_timeout = {60 * SLOW}s\n"
        f"start_timeout = {30 * SLOW}s\n"
        f"[tier pure]\ntimeout = {10 * SLOW}s\nmax_timeout = {10 * SLOW}s\n"
    )


def runtimes_policy():
    """What snipd-languages(7) tells an administrator to write."""
    if not RUNTIMES:
        return ""
    return f"[defaults]\nsystem += {RUNTIMES}\npath = {RUN_PATH.replace(':', ' ')}\n"


class Daemon(Endpoint):
    """A private snipd, with `policy` as a drop-in over the shipped files and `slow_policy`."""

    def __init__(self, policy="", args=(), wrapper=(), stretched=True):
        self.dir = Path(tempfile.mkdtemp(prefix="snipd-test-"))
        self.dir.chmod(0o755)
        super().__init__(self.dir / "snipd.sock")
        self.policy_dir = self.dir / "policy.d"
        self.policy_dir.mkdir()
        self.policy_file = self.policy_dir / "50-test.conf"
        self.policy_file.write_text(policy)
        if stretched:
            (self.policy_dir / "00-slow.conf").write_text(slow_policy())
        (self.policy_dir / "01-runtimes.conf").write_text(runtimes_policy())
        self.audit_file = self.dir / "audit.jsonl"
        self.log_file = self.dir / "log"
        self.command = [
            *wrapper, SNIPD, "--socket", self.socket, "--policy-dir", self.policy_dir,
            "--audit-log", self.audit_file, *args,
        ]  # fmt: skip
        self.notices = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.notices.bind(str(self.dir / "notify"))
        self.start()

    def start(self):
        with self.log_file.open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env={**os.environ, "NOTIFY_SOCKET": self.notices.getsockname()},
                stdin=subprocess.DEVNULL,
                stderr=log,
            )
        self.wait_ready()

    def wait_ready(self):
        for attempt in itertools.count():
            assert self.process.poll() is None and attempt < PATIENCE * 10, self.log()
            if select.select([self.notices], [], [], 0.1)[0]:
                if b"READY=1" in self.notices.recv(4096):
                    return

    def begin_reload(self, policy):
        self.policy_file.write_text(policy)
        self.process.send_signal(signal.SIGHUP)

    def reload(self, policy):
        """Returns once the daemon has taken the new policy, or turned it down."""
        self.begin_reload(policy)
        self.wait_ready()

    def wait_for_writers(self):
        """The log and the audit records are written by threads, which sleep once they are done."""

        def asleep(thread):
            with contextlib.suppress(OSError):
                name, _, rest = (thread / "stat").read_text().partition("(")[2].partition(") ")
                # The audit's writer polls only while it waits for a user's name.
                naming = name == "audit" and "poll" in (thread / "wchan").read_text()
                return name not in ("log", "audit") or (rest[0] not in "RD" and not naming)
            return True

        threads = Path(f"/proc/{self.process.pid}/task")
        with contextlib.suppress(OSError):
            # Twice, as the audit's writer may give the log's a line.
            for thread in 2 * list(threads.iterdir()):
                wait_until(lambda: asleep(thread), "the daemon's writers")

    def log(self):
        self.wait_for_writers()
        return self.log_file.read_text(errors="replace")

    def audit(self):
        self.wait_for_writers()
        return [Reply(json.loads(line)) for line in self.audit_file.read_text().splitlines()]

    def stop(self):
        self.process.terminate()
        try:
            status = self.process.wait(PATIENCE * 2)
        finally:
            self.process.kill()
        log = self.log()
        self.notices.close()
        shutil.rmtree(self.dir)
        assert status == 0 and "Sanitizer" not in log and "runtime error" not in log, log
