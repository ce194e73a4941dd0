"""A draft of a large project, beside a draft of a small one."""

import dataclasses
import subprocess
from pathlib import Path

import measure
from measure import elapsed_ms, percentile
from report import figures, target
from rows_speed import LANGUAGES, latency

SMALL, LARGE = 100, 100_000
EDIT = "open('0/0', 'a').write('more'); print(6 * 7)"
KINDS = {"No patch": {}, "One edit and its patch": {"code": EDIT, "patch": True}}


def make_project(top, count):
    for number in range(count):
        folder = top / str(number // 100)
        if number % 100 == 0:
            folder.mkdir(parents=True)
        (folder / str(number % 100)).touch()
    for command in ["init", "--quiet"], ["add", "--all"]:
        subprocess.run([measure.find("git"), *command], cwd=top, env={}, check=True)


def in_draft(project, **fields):
    fields = {"tier": "draft", "workspace": str(project), **fields}
    return dataclasses.replace(LANGUAGES["python"], fields=fields)


def medians(projects, fields, count):
    with measure.private_daemon() as daemon, daemon.connect() as connection:
        ways = [measure.Sandboxed(in_draft(each, **fields), connection) for each in projects]
        samples = [[] for _ in ways]
        ways[0].send()
        assert ("+more" in connection.read().get("patch", "")) == ("patch" in fields)
        for _ in range(count):
            for way, times in zip(ways, samples):
                measure.settle(connection)
                times.append(elapsed_ms(way.run))
    return [percentile(times, 50) for times in samples]


def drafts(options):
    with measure.scratch_folder() as folder:
        projects = [Path(folder, str(count)) for count in (SMALL, LARGE)]
        for project in projects:
            make_project(project, int(project.name))
        yield from latency("draft", in_draft(projects[1]), options)
        for kind, fields in KINDS.items():
            small, large = medians(projects, fields, options.samples)
            cells = {"Run": kind, f"{SMALL} files": small, f"{LARGE:,} files": large}
            yield figures("A draft by its project's size, p50 in ms", cells)
            if not fields:
                yield target("draft: p50 of the large project / the small", large / small, 1.1)


ROWS = {"latency/draft": drafts}
