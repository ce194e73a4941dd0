"""layers.py OBJECTS: fails if the daemon's files call each other in a circle, or call upwards.

The calls are read from the objects' symbols, and the monitor's layers from daemon/README.md.
"""

import graphlib
import re
import subprocess
import sys
from pathlib import Path

PROGRAMS = {
    "monitor": ["monitor", "host", "policy", "sandbox", "wire"],
    "builder": ["builder", "sandbox"],
    "front": ["front", "wire"],
    "init": ["init"],
}


def symbols(path, kind):
    listing = subprocess.check_output(["nm", "--just-symbols", "--extern-only", kind, path])
    return set(listing.split())


def calls_among(objects, sources):
    """For each file, the files that it uses."""
    built = {source: objects / source.with_suffix(".o") for source in sources}
    homes = {name: s for s, path in built.items() for name in symbols(path, "--defined-only")}
    return {
        source: {homes[name] for name in symbols(path, "--undefined-only") if name in homes}
        for source, path in built.items()
    }


def depths():
    """The layer of each of the monitor's files, counted from the top."""
    section = Path("daemon/README.md").read_text().split("## The monitor's layers")[1]
    rows = [line for line in section.split("\n## ")[0].splitlines() if line.startswith("|")]
    found = {}
    for depth, row in enumerate(rows):
        for link in re.findall(r"\]\(([\w/.]+)\)", row):
            path = Path("daemon", link)
            found.update(dict.fromkeys(path.glob("*.c") if path.is_dir() else [path], depth))
    return found


def faults(objects):
    for program, folders in PROGRAMS.items():
        sources = [path for folder in folders for path in Path("daemon", folder).glob("*.c")]
        calls = calls_among(objects, sources)
        try:
            graphlib.TopologicalSorter(calls).prepare()
        except graphlib.CycleError as circle:
            yield "a circle of calls: " + " -> ".join(map(str, reversed(circle.args[1])))
        if program == "monitor":
            yield from upward(calls, depths())
    for source in Path("daemon/builder").glob("*.c"):
        if "daemon/policy/" in (objects / source.with_suffix(".d")).read_text():
            yield f"{source} includes something of policy"


def upward(calls, depth):
    for source, used in calls.items():
        if source not in depth and source.parent.name == "monitor":
            yield f"{source} has no layer in daemon/README.md"
        for other in used & depth.keys():
            if source in depth and depth[other] < depth[source]:
                yield f"{source} calls {other}, which is in a layer above it"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
