"""The monitor hears seeded arbitrary messages from a broken front, init, template or proxy."""

import contextlib
import ctypes
import json
import os
import random
import signal
import socket
from collections import Counter
from pathlib import Path

import host
import impostor as wire
import pytest
from harness import SLOW, wait_until
from host import Sleeper
from impostor import Ask, Note, edge_number, noise, socket_of

UID = 4001
POLICY = f"""
[defaults]
pool = 0
start_timeout = {5 * SLOW}s
[user {UID}]
languages = shell
tiers = read-only
memory_quota = 100M
[user root]
tiers += network
[database secret]
engine = sqlite
path = DIR/private/secret.db
users = root
"""


@pytest.fixture
def guarded(start, folder):
    """A daemon that must afterwards still have root's session, and no descriptor more."""
    (folder / "private").mkdir(0o700)
    (folder / "private/secret.db").touch()
    (folder / "public").mkdir(0o755)
    daemon = start(POLICY.replace("DIR", str(folder)))
    daemon.shell("kept=canary", session="roots-own")
    yield daemon
    assert daemon.shell("echo $kept", session="roots-own").stdout == "canary\n"
    for name in daemon.ask(op="session_list", uid=UID).sessions:
        daemon.ask(op="session_close", session=name["name"], uid=UID)
    assert daemon.shell("echo served", uid=UID).stdout == "served\n"
    assert {record.uid for record in daemon.audit()} <= {0, UID}
    fds = Path(f"/proc/{daemon.process.pid}/fd").iterdir()
    assert "/dev/full" not in [os.path.realpath(fd) for fd in fds]


def send(monitor, data):
    """With a descriptor that the monitor must not keep."""
    with open("/dev/full") as marked, contextlib.suppress(ConnectionError):
        socket.send_fds(monitor, [bytes(data)], [marked.fileno()])


@contextlib.contextmanager
def as_front(daemon):
    """Gives the socket of UID's front, which is stopped, and the number of a connection."""
    others = host.children(daemon.process.pid, "snipd-front")
    with daemon.connect(uid=UID) as first:
        first.ask(op="info")
        (front,) = set(host.children(daemon.process.pid, "snipd-front")) - set(others)
        with host.held(front) as pidfd:
            signal.pidfd_send_signal(pidfd, signal.SIGSTOP)
            try:
                wait_until(lambda: host.status_of(front)["State"].startswith("T"), "it to stop")
                with socket_of(front) as monitor, daemon.connect(uid=UID):
                    tell, (accepted,) = wire.hear(monitor)
                    os.close(accepted)
                    yield monitor, tell.connection
            finally:
                host.kill_held(pidfd)


def arbitrary_ask(dice, number, folder):
    words = {
        "language": [b"shell"] * 8 + [b"python", b"sql", b""],
        "tier": [b"read-only", b"workspace-write", b"network", b"pure"],
        "database": [b"secret"],
        "session": [b"roots-own", b"other"],
        "workspace": [bytes(folder / name) for name in ("public", "private", "public/../private")],
        "database_path": [bytes(folder / "private/secret.db"), b"../../etc/shadow"],
        "cwd": [b"a", b"../private"],
        "mounts": [bytes(folder / name) + b"\n" for name in ("public", "private", "x\n" * 40)],
        "checkpoint": [b"a"],
        "restore": [b"a"],
        "format": [b"csv"],
        "user": [b"root", b"0", b"%d" % UID],
        "imports": [b" numpy "],
    }
    ask = Ask(type=dice.choice([wire.EXEC] * 8 + list(range(wire.CLOSED))), language=b"shell")
    ask.connection = dice.choice([number] * 3 + [dice.randrange(number - 1), edge_number(dice)])
    ask.ticket, ask.run = dice.randrange(4), dice.randrange(4)
    ask.detail = dice.randrange(7) if ask.type == wire.REFUSED else edge_number(dice)
    for name, kind in dice.sample(Ask._fields_[4:], dice.randrange(4)):
        if name in words:
            setattr(ask, name, dice.choice(words[name] + [noise(dice, ctypes.sizeof(kind) - 1)]))
        elif name == "step":
            ask.step = dice.randrange(4)
        elif name != "code_sha256":
            setattr(ask, name, edge_number(dice))
    return ask


def test_a_broken_front_gains_nothing_that_its_caller_lacks(guarded, folder, pytestconfig):
    dice, heard = random.Random(1), Counter()
    with Sleeper(guarded) as roots, as_front(guarded) as (monitor, number):

        def judge():
            tell, fds = wire.hear(monitor)
            heard[tell.type] += 1
            assert tell.connection in (number - 1, number)
            if tell.type == wire.REPORT:
                report = os.pread(fds[0], 1 << 20, 0)
                assert b"secret\0" not in report and wire.RUN_OF_ROOT not in report
                assert b"0\0roots-own\0" not in report
                heard["own run"] += wire.RUN_OF_ROOT[:2] + b"%d\0" % UID in report
            if tell.type == wire.START:
                assert tell.code_file.endswith(b".sh") and tell.memory_bytes <= 100 << 20
                assert not (tell.workspace_writable or tell.database_writable)
                assert tell.workspace in (b"", bytes(folder / "public"))
            for fd in fds:
                os.close(fd)
            return tell

        for turn in range(20000):
            # On a busy machine, few runs get far before another ask ends them.
            if turn >= (5000 if pytestconfig.option.all else 1500) and heard[wire.VERDICT]:
                break
            send(monitor, arbitrary_ask(dice, number, folder))
            send(monitor, Ask(type=wire.HOLD, connection=number))
            send(monitor, Ask(type=wire.INFO, connection=number, ticket=99))
            while judge().ticket != 99:
                pass
        assert roots.started()

    assert heard["own run"]
    assert min(heard[kind] for kind in (wire.REFUSAL, wire.REPORT, wire.START, wire.VERDICT)) > 0
    ran = [record for record in guarded.audit() if "exit_code" in record]
    assert {(record.language, record.tier) for record in ran} == {("shell", "read-only")}
    assert "secret" not in {record.get("database") for record in ran}


def test_each_thing_that_its_caller_lacks_is_refused_to_a_broken_front(guarded, folder):
    """Random asks seldom go far enough to show one check missing. Each of these has one fault."""
    lacking = {
        "language": b"python",
        "tier": b"workspace-write",
        "database": b"secret",
        "workspace": bytes(folder / "private"),
        "mounts": bytes(folder / "private") + b"\n",
        "memory_mb": 101,
        "timeout_ms": 1 << 40,
    }
    allowed = {"language": b"shell", "workspace": bytes(folder / "public"), "memory_mb": 100}

    def answer(**fields):
        with as_front(guarded) as (monitor, number):
            send(monitor, Ask(type=wire.EXEC, connection=number, ticket=1, **{**allowed, **fields}))
            tell, fds = wire.hear(monitor)
            for fd in fds:
                os.close(fd)
            return tell.type

    assert answer() == wire.START
    answers = {name: answer(**{name: value}) for name, value in lacking.items()}
    assert answers == dict.fromkeys(lacking, wire.REFUSAL)


def test_a_databases_path_names_only_what_the_run_sees_anyway(guarded, folder):
    secret = folder / "private/secret.db"
    secret.write_text("canary")
    search = "find / -path /usr -prune -o -name secret.db -print 2>/dev/null"
    code = f'cat "${{SNIP_DATABASE_URL#*://}}" {secret}; {search}'

    assert "canary" in guarded.shell(code, database="secret").stdout
    for path in (str(secret), f"../..{secret}"):
        result = guarded.shell(code, database=path, uid=UID)
        assert result.stdout == "" and "No such file" in result.stderr


def test_a_front_that_sends_nonsense_is_replaced(guarded):
    size = ctypes.sizeof(Ask)
    texts = [(name, kind) for name, kind in Ask._fields_ if kind._type_ is ctypes.c_char]
    messages = [b"x", bytes(size - 1), bytes(size + 1), bytes(100000), b"\xff" * size]
    messages += [Ask(type=wire.CLOSED + 1), Ask(type=wire.REFUSED, detail=7)]
    messages += [Ask(**{name: b"x" * ctypes.sizeof(kind)}) for name, kind in texts]
    for message in messages:
        with as_front(guarded) as (monitor, _):
            send(monitor, message)
            assert monitor.recv(1) == b""

    assert guarded.log().count(f"the front of uid {UID} sent nonsense") == len(messages)


def arbitrary_notes(dice, rounds):
    """Each round has every type, one that does not exist, and two wrong sizes."""
    size = ctypes.sizeof(Note)
    for goes_on in range(rounds):
        yield from (dice.randbytes(size - 1), dice.randbytes(size + 1))
        for kind in range(wire.RUNNER_DIED + 2):
            note = Note.from_buffer_copy(dice.randbytes(size))
            note.type, note.value, note.goes_on = kind, edge_number(dice), goes_on % 2
            yield note


def is_frozen(pid):
    return "frozen 1" in host.read(host.cgroups_of(pid).get("", Path("/")) / "cgroup.events")


@pytest.mark.parametrize("fields", [{}, {"session": "own"}], ids=["run", "session"])
def test_a_broken_init_cannot_keep_its_run_going_after_the_answer(guarded, fields):
    dice = random.Random(2)
    with guarded.connect(uid=UID) as connection:
        for note in arbitrary_notes(dice, 2):
            run = Sleeper(guarded, connection=connection, **fields).wait()
            with socket_of(host.init_of(run.pid)) as monitor:
                send(monitor, note)
            assert connection.read().id == run.name
            wait_until(lambda: not run.started() or is_frozen(run.pid), "the run to stop")
            connection.ask(op="session_close", session="own")


def test_a_broken_init_of_a_parked_sandbox_loses_it(start):
    daemon, dice = start(), random.Random(3)
    for note in arbitrary_notes(dice, 4):
        assert daemon.shell("echo served").stdout == "served\n"
        assert host.parked(daemon)
        for init in host.children(daemon.process.pid, "snipd-init"):
            with contextlib.suppress(ProcessLookupError), socket_of(init) as monitor:
                send(monitor, note)
        wait_until(lambda: not host.parked(daemon), "the sandboxes to be dropped")


def test_a_broken_template_is_replaced(guarded):
    dice = random.Random(4)
    for size in (1, 2, 1000, 100000):
        assert guarded.python("print('served')").stdout == "served\n"
        (template,) = host.children(guarded.process.pid, "template")
        with socket_of(template) as monitor:
            send(monitor, dice.randbytes(size))
        wait_until(lambda: "template died" in guarded.log(), "the monitor to give it up")
        guarded.log_file.write_text("")
        assert guarded.python("print('served')").stdout == "served\n"
        wait_until(lambda: template not in host.living(), "it to end")


def test_a_broken_proxy_can_spoil_only_its_own_tally(guarded):
    def jailed():
        proxies = host.children(guarded.process.pid, "snipd-proxy")
        return [pid for pid in proxies if "Seccomp:\t2" in host.read(f"/proc/{pid}/status")]

    dice = random.Random(5)
    for fill in (dice.randbytes, lambda size: b'"\n\\\x1b' * (size // 4)) * 5:
        wait_until(lambda: not jailed(), "the last proxy to end")
        with Sleeper(guarded, tier="network") as run:
            wait_until(jailed, "the proxy to read its hosts, which are on the same page")
            fds = Path(f"/proc/{guarded.process.pid}/fd").iterdir()
            (page,) = [fd for fd in fds if "memfd:proxy" in os.path.realpath(fd)]
            with page.open("r+b") as file:
                file.write(fill(page.stat().st_size))
            result = run.cancel()
        record = guarded.audit()[-1]
        assert result.status == record.status == "cancelled"
        assert len(record.network["hosts"]) <= 8 and "\\u001b" not in json.dumps([result, record])
