"""One run under the saboteur (saboteur.c), and what the host could see of its walls."""

import json
import os
import re
import subprocess
import tempfile
import uuid
from dataclasses import dataclass, field

import host
from harness import BUILD, Reply

STATUS = ("Uid", "Gid", "Groups", "CapInh", "CapPrm", "CapEff", "CapBnd", "CapAmb", "NoNewPrivs",
          "Seccomp", "Seccomp_filters")  # fmt: skip
NAMESPACES = ("user", "mnt", "net", "pid", "ipc", "uts", "cgroup")
CGROUP_LIMITS = ("memory.max", "memory.swap.max", "memory.oom.group", "cpu.max", "pids.max",
                 "memory.limit_in_bytes", "memory.memsw.limit_in_bytes", "memory.swappiness",
                 "memory.kmem.tcp.limit_in_bytes", "cpu.cfs_quota_us")  # fmt: skip
HELPERS = ("snipd-front", "snipd-proxy", "template")


def is_isolated():
    own = " ".join(os.readlink(f"/proc/self/ns/{kind}") for kind in ("pid", "mnt"))
    return os.environ.get("SNIP_TEST_ISOLATED") == own


def anonymous(text):
    """Leased ids differ from run to run."""
    return re.sub(r"\b18[789]\d{7}\b", "ID", text)


def walls_of(pid):
    status = host.status_of(pid)
    mounts = [line.split() for line in host.read(f"/proc/{pid}/mountinfo").splitlines()]
    groups = host.cgroups_of(pid).values()
    root = f"/proc/{pid}/root"
    # A small file there is a mount in a run's own root, and a copy in a shared one.
    settings = sorted(
        f"{folder}/{name}".removeprefix(root)
        for folder, _, names in os.walk(f"{root}/etc")
        for name in names
    )
    return {
        **{name: anonymous(status[name]) for name in STATUS},
        "leads its session": status["NSsid"] == status["NSpid"],
        "shared namespaces": [
            name
            for name in NAMESPACES
            if os.readlink(f"/proc/{pid}/ns/{name}") == os.readlink(f"/proc/self/ns/{name}")
        ],
        "settings": settings,
        "mounts": sorted(
            (mount[4], mount[5], mount[6] != "-")
            for mount in mounts
            if mount[4] not in settings or not mount[5].startswith("ro,nosuid,nodev")
        ),
        "cgroups": sorted(anonymous(group.name) for group in groups if "/snipd." in str(group)),
        "caps": sorted(host.read(group / name) for group in groups for name in CGROUP_LIMITS),
        **{name: anonymous(host.read(f"/proc/{pid}/{name}")) for name in ("limits", "uid_map")},
    }


def walls_around(daemon, runner):
    walls = {"runner": walls_of(runner), "init": walls_of(host.init_of(runner))}
    walls["runner"]["descriptors"] = sorted(os.listdir(f"/proc/{runner}/fd"))
    walls["runner"]["oom"] = host.read(f"/proc/{runner}/oom_score_adj")
    for program in HELPERS:
        for pid in host.children(daemon.process.pid, program):
            walls[program] = walls_of(pid)
    return walls


@dataclass
class Trial:
    """`reply` is None if the connection was closed instead."""

    reply: Reply = None
    printed: str = ""
    walls: dict = field(default_factory=dict)
    points: list = field(default_factory=list)
    programs: dict = field(default_factory=dict)
    struck: bool = False

    def process_of(self, program):
        """The saboteur's name for the one process that came to run `program`."""
        (name,) = [name for name, last in self.programs.items() if last.startswith(program)]
        return name


def attempt(daemon, request):
    """The snippet must become `PROCESS`, print a line that ends in "waiting", and read stdin."""
    trial, name = Trial(), f"sabotaged-{uuid.uuid4().hex}"
    request = {**request, "code": request["code"].replace("PROCESS", name)}
    with daemon.connect() as connection:
        connection.send(id=1, stream=True, stdin_open=True, **request)
        try:
            for line in connection.lines:
                message = Reply(json.loads(line))
                if "event" not in message:
                    trial.reply = message
                    break
                trial.printed += message.data if message.event == "stdout" else ""
                if message.data.endswith("waiting\n"):
                    trial.walls = look(daemon, name)
                    connection.send(op="stdin", id=1, eof=True)
        except ConnectionResetError:
            pass
    return trial


def look(daemon, name):
    """Nothing, if a process that was killed went away meanwhile."""
    try:
        return walls_around(daemon, host.named(name)[0])
    except (LookupError, OSError):
        return {}


def sabotage(daemon, request, point="", victim="", also=()):
    pids = map(str, (daemon.process.pid, *also))
    with tempfile.TemporaryFile("w+") as log:
        command = [BUILD / "tests/saboteur", point, victim, *pids]
        with subprocess.Popen(command, stdout=log, stderr=subprocess.PIPE) as saboteur:
            try:
                assert saboteur.stderr.readline() == b"attached\n"
                trial = attempt(daemon, request)
            finally:
                saboteur.terminate()
        log.seek(0)
        lines = log.read().splitlines()
    trial.struck = "struck" in lines
    trial.points = [tuple(line.rsplit(" ", 1)) for line in lines if line[0].isdigit()]
    trial.programs = dict(line.split(" ", 2)[1:] for line in lines if line.startswith("runs "))
    return trial
