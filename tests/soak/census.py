"""What a daemon holds when it has nothing to do."""

import contextlib
import os
import re
import time

import host
from harness import PATIENCE

DYING = "dying cgroups (v2)"
MEMORY = "memory in KiB"
# How much more there may be afterwards. An allocator keeps some of what is freed; with the memory
# controller on v2, a group is dying for as long as a file that it was first to read stays cached.
ALLOWANCE = {
    f"monitor's {MEMORY}": 1024,
    f"fronts' {MEMORY}": 4096,
    DYING: 0 if host.HYBRID else 64,
}
# Each thread of the monitor would keep up to 448 freed blocks, and each block its page. That is
# bounded, but takes so many runs to fill that it looks like a leak.
WITHOUT_MALLOC_CACHE = ("env", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0")


def number(path, name):
    return int(re.search(rf"^{name}:?\s+(\d+)", host.read(path), re.M)[1])


def descriptors(pid):
    """Apart from the event loop's one timer, which it makes when it first needs it."""
    targets = []
    for name in os.listdir(f"/proc/{pid}/fd"):
        with contextlib.suppress(FileNotFoundError):
            targets.append(os.readlink(f"/proc/{pid}/fd/{name}"))
    return len(targets) - ("anon_inode:[timerfd]" in targets)


def memory_kib(pids):
    return sum(number(f"/proc/{pid}/status", "RssAnon") for pid in pids)


def groups_beneath(folder):
    return sum(len(names) for _, names, _ in os.walk(folder))


class Census:
    """`witness` is a connection. Each uid must keep one, so that no leak ends with its front."""

    def __init__(self, daemon, witness):
        self.monitor, self.witness = daemon.process.pid, witness
        self.fronts = host.children(self.monitor, "snipd-front")
        self.folders = {
            controller: next(up for up in path.parents if up.name.startswith("snipd."))
            for controller, path in host.cgroups_of(self.fronts[0]).items()
        }

    def take(self):
        # First, since the monitor briefly holds a file for each answer.
        of_monitor = descriptors(self.monitor)
        status = self.witness.ask(op="status")
        children = host.read(f"/proc/{self.monitor}/task/{self.monitor}/children").split()
        leased = host.processes_in_block(host.uid_of(self.fronts[0]))
        return {
            "monitor's descriptors": of_monitor,
            "fronts' descriptors": sum(map(descriptors, self.fronts)),
            f"monitor's {MEMORY}": memory_kib([self.monitor]),
            f"fronts' {MEMORY}": memory_kib(self.fronts),
            "processes": len({*map(int, children), *leased}),
            "cgroups": sum(map(groups_beneath, set(self.folders.values()))),
            DYING: number(self.folders[""] / "cgroup.stat", "nr_dying_descendants"),
            "mounts": len(host.read(f"/proc/{self.monitor}/mountinfo").splitlines()),
            "leased ids": status.leased_ids,
            "connections": status.connections,
            "sessions, open or lost": len(self.witness.ask(op="session_list", all=True).sessions),
            "runs": status.running + status.queued,
        }

    def await_return(self, before):
        """Gives the figures once none is above `before`, or as they stand when patience ends."""
        deadline = time.monotonic() + PATIENCE
        while excess(before, now := self.take()) and time.monotonic() < deadline:
            time.sleep(0.5)
        return now

    def monitor_cpu_ms(self):
        return int(host.read(f"/proc/{self.monitor}/schedstat").split()[0]) / 1e6


def excess(before, after):
    return [name for name in before if after[name] > before[name] + ALLOWANCE.get(name, 0)]


def of_the_machine():
    """Figures that other programs change too, and that therefore cannot be judged."""
    found = {f"{name} {MEMORY}": number("/proc/meminfo", name) for name in ("SUnreclaim", "Percpu")}
    # v1 counts its dying groups only together with the living, and only for the whole machine.
    for name in ("memory", "cpu", "pids") if host.HYBRID else ():
        with contextlib.suppress(TypeError):
            total = number("/proc/cgroups", rf"{name}\s+\d+")
            found[f"dying cgroups (v1 {name})"] = total - 1 - groups_beneath(host.BASE / name)
    return found
