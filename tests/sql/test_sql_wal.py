"""A SQLite database in WAL mode, read from a read-only mount while the test writes it."""

import contextlib
import json
import shutil
import sqlite3
import threading

import pytest

ROWS = 2000
VERSIONS = "SELECT min(version) AS low, max(version) AS high FROM t;"
PAUSE = ".shell echo waiting; read line\n"


class Database:
    """Every row has the same version, so a torn read shows as two."""

    def __init__(self, folder):
        self.path = folder / "live/live.db"
        self.path.parent.mkdir()
        with self.writer() as writer:
            writer.execute("PRAGMA journal_mode = WAL")
            writer.execute("CREATE TABLE t (version, padding)")
            writer.execute("BEGIN")
            writer.executemany("INSERT INTO t VALUES (0, zeroblob(200))", [()] * ROWS)
            writer.execute("COMMIT")

    def writer(self):
        connection = sqlite3.connect(self.path, isolation_level=None)
        connection.execute("PRAGMA synchronous = OFF")
        return contextlib.closing(connection)

    def visit(self):
        with self.writer() as writer:
            advance(writer)
            writer.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def files(self):
        return sorted(path.name for path in self.path.parent.iterdir())


def advance(writer):
    writer.execute("UPDATE t SET version = version + 1")


@pytest.fixture
def live(folder):
    return Database(folder)


@pytest.fixture
def served(start, live):
    return start(f"[database live]\nengine = sqlite\npath = {live.path}\n")


def read(served):
    result = served.run("sql", VERSIONS, database="live", format="json")
    assert result.exit_code == 0, result.stderr
    low, high = result.tables[0]["rows"][0]
    assert low == high
    return low


def run_with_pauses(served, code, actions):
    """Calls each action while the run waits at a PAUSE. Returns its result and its output."""
    output = {"stdout": "", "stderr": ""}
    with served.connect() as connection:
        fields = {"database": "live", "stream": True, "stdin_open": True}
        connection.send(id=1, language="sql", code=code, **fields)
        while "event" in (reply := connection.read()):
            output[reply.event] += reply.data
            if output["stdout"].endswith("waiting\n") and reply.event == "stdout":
                actions.pop(0)()
                connection.send(op="stdin", id=1, data="\n")
    return reply.exit_code, output["stdout"].replace("waiting\n", ""), output["stderr"]


def test_reads_are_fresh_whether_or_not_a_writer_has_it_open(served, live):
    assert (live.files(), read(served)) == (["live.db"], 0)
    for version in 1, 2:
        with live.writer() as writer:
            advance(writer)
            assert (len(live.files()), read(served)) == (3, version)
        assert (live.files(), read(served)) == (["live.db"], version)


def test_uncommitted_rows_are_not_read(served, live):
    with live.writer() as writer:
        writer.execute("PRAGMA cache_size = 5")
        writer.execute("BEGIN")
        advance(writer)
        assert read(served) == 0


@pytest.mark.parametrize("left", [["-wal"], ["-wal", "-shm"]])
def test_commits_in_the_log_of_a_crashed_writer_are_read(daemon, live, folder, left):
    with live.writer() as writer:
        advance(writer)
        for suffix in "", *left:
            shutil.copy(f"{live.path}{suffix}", folder)
    result = daemon.run("sql", VERSIONS, database="./live.db", workspace=str(folder))

    assert result.stdout == "low,high\n1,1\n"


def test_a_run_sees_each_writer_that_comes_and_goes(served, live):
    code = f"{VERSIONS}\n{PAUSE}{VERSIONS}\n{PAUSE}{VERSIONS}"

    assert run_with_pauses(served, code, [live.visit] * 2) == (
        0, "low,high\n0,0\nlow,high\n1,1\nlow,high\n2,2\n", ""
    )  # fmt: skip


def test_a_transaction_keeps_its_snapshot_when_a_writer_arrives(served, live):
    code = f"""BEGIN; SELECT version FROM t WHERE rowid = 1;
{PAUSE}SELECT version FROM t WHERE rowid = 1000;
{PAUSE}{VERSIONS} COMMIT; {VERSIONS}"""
    with contextlib.ExitStack() as stack:
        writers = []

        def arrive():
            writers.append(stack.enter_context(live.writer()))
            advance(writers[0])

        outcome = run_with_pauses(
            served, code, [arrive, lambda: writers[0].execute("PRAGMA wal_checkpoint").fetchall()]
        )

    assert outcome == (0, "version\n0\nversion\n0\nlow,high\n0,0\nlow,high\n1,1\n", "")


def test_a_read_that_a_checkpoint_overtakes_is_refused_with_the_reason(served, live):
    code = f"BEGIN; SELECT version FROM t WHERE rowid = 1;\n{PAUSE}{VERSIONS}"
    exit_code, stdout, stderr = run_with_pauses(served, code, [live.visit])

    assert (exit_code, stdout) == (1, "version\n0\n")
    assert "another program rewrote /snip/db/live.db" in stderr


def test_a_lone_query_that_a_checkpoint_overtakes_starts_over(served, live):
    code = """SELECT (SELECT version FROM t WHERE rowid = 1) AS first,
        edit('', 'echo waiting; read line; true') AS pause, (SELECT max(version) FROM t) AS last"""
    outcome = run_with_pauses(served, code, [live.visit, lambda: None])

    assert outcome == (0, 'first,pause,last\n1,"",1\n', "")


def test_a_failed_run_leaves_its_commits_in_the_file_itself(daemon, live):
    code = "UPDATE t SET version = 1; SELECT nope"
    fields = {"database": "./live.db", "workspace": str(live.path.parent)}

    assert daemon.run("sql", code, tier="workspace-write", **fields).exit_code == 1
    assert live.files() == ["live.db"]
    assert daemon.run("sql", VERSIONS, **fields).stdout == "low,high\n1,1\n"


@pytest.mark.large
def test_reads_are_never_stale_or_torn_under_writers_that_keep_reopening(served, live):
    committed, stop = [0], threading.Event()

    def write():
        while not stop.wait(0.002):
            with live.writer() as writer:
                for _ in range(committed[0] % 3 + 1):
                    advance(writer)
                    committed[0] += 1

    thread = threading.Thread(target=write)
    thread.start()
    try:
        for _ in range(200):
            known = committed[0]
            assert read(served) >= known
    finally:
        stop.set()
        thread.join()
    assert read(served) == committed[0] > 0


def test_python_and_the_shell_read_it_with_no_writer(served, live):
    code = f"""import os, sqlite3
print(sqlite3.connect(os.environ["SNIP_DATABASE"]).execute({json.dumps(VERSIONS)}).fetchall())"""
    command = f'sqlite3 :memory: ".load /snip/lib/snip-wal" ".open $SNIP_DATABASE" "{VERSIONS}"'

    assert served.python(code, database="live").stdout == "[(0, 0)]\n"
    assert served.shell(command, database="live").stdout == "0|0\n"
    assert live.files() == ["live.db"]
