"""Drives a session through seeded random calls, and compares it with a model after each."""

import collections
import copy
import json
import os
import random

import host
import pytest
from harness import SLOW, encode, wait_until
from session_support import Session

CALLS = 1000 if SLOW == 1 else 80
NAMES = "abcd"
# None is loaded in order to print a traceback.
MODULES = ["colorsys", "graphlib", "quopri"]
PATHS = [f"{folder}/{name}" for folder in ("/snip/files", "/tmp", "/tmp/d/e") for name in "xy"]
SET_UP = f"""
import json, os, shutil, sys
values = {{}}
def write(path, text, mode):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, mode) as file:
        file.write(text)
def show():
    walks = (step for root in ('/snip/files', '/tmp') for step in os.walk(root))
    paths = [f'{{folder}}/{{name}}' for folder, _, names in walks for name in names]
    files = {{path: open(path).read() for path in paths}}
    modules = {{name: 1 for name in {MODULES} if name in sys.modules}}
    links = [os.path.realpath(entry) for entry in os.scandir('/proc/self/fd')]
    assert len(links) == 5, links  # the job's four, and this listing's
    print(json.dumps({{'values': values, 'files': files, 'modules': modules}}))
for name in {MODULES}:
    sys.modules.pop(name, None)
"""
# The code, how often it comes, and the status. All but the first two would lose the session.
ENDINGS = [
    ("", 70, "ok"),
    ("1 / 0", 8, "error"),
    ("os.abort()", 6, "signal"),
    ("os._exit(4)", 4, "error"),
    ("os.system('sleep 600 &'); os.kill(os.getpid(), 9)", 4, "signal"),
    ("hog = [b'x' * (1 << 20) for _ in range(200)]", 5, "memory_limit"),
    ("open('/tmp/hog', 'wb').writelines([b'x' * 65536] * 3200)", 3, "memory_limit"),
]


def change(chance, state):
    """Makes one change to the model, and gives the code that does the same."""
    files, number = state["files"], chance.randrange(100)
    path, other = chance.sample(PATHS, 2)
    kind = chance.choice(["value", "import", "write", "append", "remove", "rename"])
    if kind == "value":
        state["values"][name := chance.choice("pqr")] = number
        return f"values[{name!r}] = {number}"
    if kind == "import":
        state["modules"][name := chance.choice(MODULES)] = 1
        return f"import {name}"
    if kind == "remove" and path in files:
        del files[path]
        return f"os.remove({path!r})"
    if kind == "rename" and path in files:
        files[other] = files.pop(path)
        return f"write({other!r}, '', 'a'); shutil.move({path!r}, {other!r})"
    files[path] = (files.get(path, "") if kind == "append" else "") + f"{number:02}"
    return f"write({path!r}, '{number:02}', {'a' if kind == 'append' else 'w'!r})"


@pytest.mark.guest
def test_a_session_follows_a_model_and_leaves_nothing_behind(start, pytestconfig):
    daemon, chance = start(), random.Random(pytestconfig.option.seed)
    python = Session(daemon, "python", memory_mb=64)
    python.out(SET_UP)
    state, saved = {"values": {}, "files": {}, "modules": {}}, {}
    seen = collections.Counter()

    with daemon.connect() as link:
        for number in range(CALLS):
            [(ending, _, status)] = chance.choices(ENDINGS, [each[1] for each in ENDINGS])
            is_fatal = ending not in ("", "1 / 0")
            fields = {"recover": is_fatal or chance.random() < 0.7}
            if saved and chance.random() < 0.2:
                fields["restore"] = chance.choice(sorted(saved))
            if chance.random() < 0.15:
                fields["checkpoint"] = chance.choice(NAMES)
            after = copy.deepcopy(saved[fields["restore"]] if "restore" in fields else state)
            if chance.random() < 0.1:
                path = chance.choice(PATHS)
                fields["files"] = {path.removeprefix("/snip/files/"): encode(b"sent")}
                state["files"][path] = after["files"][path] = "sent"
            lines = [change(chance, after) for _ in range(chance.randrange(4))]
            code = "\n".join([*lines, "show()", ending])

            result = link.ask(language="python", session=python.name, code=code, **fields)

            expected = status, "rolled_back" if is_fatal else "kept"
            assert (result.status, result.session_state) == expected, (number, code, result.stderr)
            assert json.loads(result.stdout) == after, (number, fields, code)
            state = state if is_fatal else after
            if status == "ok" and "checkpoint" in fields:
                saved[fields["checkpoint"]] = copy.deepcopy(state)
            seen.update([status, *fields])

    assert all(seen[each] for each in ("memory_limit", "signal", "restore", "checkpoint"))
    assert json.loads(python.out("show()")) == state
    sources = python.out("print(*(open(e).read() for e in os.scandir('/snip/code')))")
    assert "hog" not in sources
    [listed] = daemon.ask(op="session_list").sessions
    assert sorted(listed["checkpoints"]) == sorted(saved) and listed["memory_bytes"] < 48 << 20

    uid = int(python.out("open('/proc/self/uid_map').read().split()[-2]").strip("'\n"))
    own = [pid for pid in host.living() if host.uid_of(pid) == uid]
    cgroups = host.cgroups_of(own[0]).values()
    count = "sum(name.isdigit() for name in os.listdir('/proc') if name != '1')"
    wait_until(lambda: python.out(count) == f"{1 + len(saved)}\n", "spare copies to end")
    daemon.ask(op="session_close", session=python.name)
    wait_until(lambda: not any(map(os.path.exists, cgroups)), "its cgroups to go")
    assert not set(own) & set(host.living())
