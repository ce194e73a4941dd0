"""A SQL session keeps its connection."""

import contextlib
import sqlite3

import pytest
from harness import encode

ENDLESS = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) "


@pytest.fixture(params=["sqlite", "duckdb"])
def sql(session, request):
    return session(request.param)


def test_each_call_prints_as_an_ordinary_run_in_its_format(daemon, sql):
    code = "SELECT 1 AS a, 'x,y' AS b; SELECT NULL AS c"

    for name in "json", "table", None, "markdown", "json", "table", "csv":
        ours, ordinary = sql.run(code, format=name), daemon.run(sql.language, code, format=name)
        assert (ours.stdout, ours.get("tables")) == (ordinary.stdout, ordinary.get("tables"))
        assert ours.stdout or ours.tables


def test_an_error_stops_the_call_and_keeps_what_came_before(sql):
    sql.fails("CREATE TEMP TABLE t (a INT);\nSELECT * FROM missing;\nINSERT INTO t VALUES (1);")
    assert "no arguments" in sql.fails("SELECT 1", args=["a"]).stderr

    assert sql.out("SELECT count(*) AS n FROM t") == "n\n0\n"


def test_a_transaction_spans_calls(sql):
    sql.out("CREATE TABLE t (a INT); BEGIN; INSERT INTO t VALUES (1)")

    assert sql.out("SELECT a FROM t") == "a\n1\n"
    assert sql.out("ROLLBACK; SELECT a FROM t") == "a\n"


@pytest.mark.parametrize(
    "endless",
    ["SELECT count(*) FROM c", "SELECT n FROM c", "INSERT INTO t SELECT n FROM c"],
)
def test_an_endless_query_is_interrupted_and_changes_nothing(sql, endless):
    sql.out("CREATE TABLE t AS SELECT 1 AS a")

    for _ in range(4):
        sql.times_out(f"{ENDLESS}{endless};\nDROP TABLE t;")
    assert sql.out("SELECT a FROM t") == "a\n1\n"


def test_a_database_file_is_complete_after_each_call(daemon, sql):
    make = "ATTACH 'd.db' AS d; CREATE TABLE d.t (a INT)"
    empty = daemon.run(sql.language, make, fetch=["d.db"]).files["d.db"]
    assert "does not exist" in sql.fails("SELECT 1", database="./d.db").stderr
    sql.out("PRAGMA journal_mode = wal" * (sql.language == "sqlite"), files={"d.db": encode(empty)})

    saved = sql.run("INSERT INTO t VALUES (7)", fetch=["d.db"]).files["d.db"]
    sql.out("BEGIN; INSERT INTO t VALUES (8)")

    assert sql.out("COMMIT; SELECT sum(a) AS n FROM t") == "n\n15\n"
    copy = {"database": "./d.db", "files": {"d.db": encode(saved)}}
    assert daemon.run(sql.language, "SELECT a FROM t", **copy).stdout == "a\n7\n"


@pytest.mark.parametrize("journal", ["delete", "wal"])
def test_a_read_only_session_sees_later_writes_and_makes_none(session, folder, journal):
    def write(statement):
        with contextlib.closing(sqlite3.connect(folder / "d.db", timeout=0)) as writer:
            writer.executescript(statement)

    write(f"PRAGMA journal_mode = {journal}; CREATE TABLE t AS SELECT 1 AS a")
    sql = session("sqlite", workspace=str(folder), database="./d.db")

    for n in 1, 2, 3:
        assert sql.out("SELECT a FROM t") == f"a\n{n}\n"
        assert "readonly" in sql.fails("DELETE FROM t").stderr
        write("UPDATE t SET a = a + 1")


def test_an_open_transaction_keeps_its_lock_between_calls(session, folder):
    (folder / "d.db").touch()
    sql = session("sqlite", workspace=str(folder), database="./d.db", tier="workspace-write")
    sql.out("BEGIN IMMEDIATE")
    sql.out("CREATE TABLE t (a)")

    with contextlib.closing(sqlite3.connect(folder / "d.db", timeout=0)) as writer:
        with pytest.raises(sqlite3.OperationalError, match="locked"):
            writer.execute("BEGIN IMMEDIATE")
        sql.out("COMMIT")
        assert writer.execute("SELECT * FROM t").fetchall() == []


def test_sqlites_dot_commands_work_and_end_at_most_the_call(session):
    sql = session("sqlite")

    code = ".import /dev/stdin t\n.mode line\nSELECT * FROM t;"
    assert sql.out(code, stdin="a\n1\n") in ("    a = 1\n", "a: 1\n")
    sql.fails(".exit 3", 3)
    sql.fails(".nonsense")
    sql.run(".quit")
    assert sql.out(".backup copy.db\n.tables\nSELECT * FROM t") == "t\na\n1\n"
    sql.out("DROP TABLE t;\n.open copy.db")
    assert sql.out("SELECT * FROM t") == "a\n1\n"


def test_an_interrupted_import_leaves_no_rows(session):
    sql = session("sqlite")
    sql.out("CREATE TABLE t (a)")

    sql.times_out(".import \"|trap '' INT; yes\" t")

    assert sql.out("BEGIN; SELECT count(*) AS n FROM t") == "n\n0\n"


def test_duckdb_keeps_its_settings_and_macros(session):
    sql = session("duckdb")
    sql.out("SET TimeZone = 'Asia/Tokyo'; SET VARIABLE n = 0; CREATE MACRO m(s) AS to_timestamp(s)")

    assert sql.out("SELECT m(getvariable('n')) AS t") == "t\n1970-01-01 09:00:00+09\n"
