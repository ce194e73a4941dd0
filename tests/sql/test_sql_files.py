"""Databases that are files: named in policy, in the workspace, or sent with the request."""

import os

import pytest
from harness import encode

CREATE = "CREATE TABLE orders (item text); INSERT INTO orders VALUES ('tea');"
INSERT = "INSERT INTO orders VALUES ('jam');"
SELECT = "SELECT item FROM orders ORDER BY 1;"
WRITING = {"tier": "workspace-write"}
OWNER = 54321


@pytest.fixture(params=["sqlite", "duckdb"])
def engine(request):
    return request.param


@pytest.fixture
def content(daemon, engine):
    create = CREATE.replace("orders", "d.orders")
    return daemon.run(engine, f"ATTACH 'd.db' AS d; {create}", fetch=["d.db"]).files["d.db"]


@pytest.fixture
def named(start, folder, engine, content):
    """`sales` may be written and `archive` may not. Each is private to a user who is no caller."""
    policy = ""
    for name, writable in ("sales", "yes"), ("archive", "no"):
        path = folder / name / f"{name}.db"
        path.parent.mkdir(0o700)
        path.write_bytes(content)
        for each in path, path.parent:
            os.chown(each, OWNER, OWNER)
        policy += f"[database {name}]\nengine = {engine}\npath = {path}\nwritable = {writable}\n"
    return start(policy)


def test_a_named_database_brings_its_engine(named):
    assert named.run("sql", SELECT, database="sales").stdout == "item\ntea\n"


def test_a_run_sees_its_database_and_no_other(named, folder):
    code = f"ls -A /snip/db; test -e {folder} || echo hidden"

    assert named.shell(code, database="sales").stdout == "sales.db\nhidden\n"
    assert named.shell("ls -A /snip/db; echo $SNIP_DATABASE_URL").stdout == "\n"


def test_writing_needs_both_the_database_and_the_tier(named, folder):
    for refused in {"database": "sales"}, {"database": "archive", **WRITING}:
        result = named.run("sql", INSERT, **refused)
        assert result.exit_code == 1 and "readonly" in result.stderr.replace("-", "")

    assert named.run("sql", INSERT, database="sales", **WRITING).exit_code == 0
    assert named.run("sql", SELECT, database="sales").stdout == "item\njam\ntea\n"
    assert [(path.name, path.stat().st_uid) for path in (folder / "sales").iterdir()] == [
        ("sales.db", OWNER)
    ]


def test_the_mount_is_what_keeps_a_database_read_only(named, folder, content):
    result = named.shell('touch /snip/db/new; echo x >> "$SNIP_DATABASE"', database="sales")

    assert result.exit_code == 1 and "Read-only file system" in result.stderr
    assert (folder / "sales/sales.db").read_bytes() == content


def test_a_read_only_database_allows_temporary_tables(named):
    code = "CREATE TEMP TABLE t AS SELECT * FROM orders; SELECT count(*) AS n FROM t"

    assert named.run("sql", code, database="archive").stdout == "n\n1\n"


def test_other_languages_find_the_database_by_its_url(named, engine):
    result = named.python("import os; print(os.environ['SNIP_DATABASE_URL'])", database="sales")

    assert result.stdout == f"{engine}:////snip/db/sales.db\n"


def test_the_client_lists_and_opens_databases(named, engine):
    listing = named.snipctl("databases").stdout
    done = named.snipctl("exec", "--lang", "sql", "--database", "sales", "-c", SELECT)

    assert "sales" in listing and "archive" in listing and engine in listing
    assert done.stdout == "item\ntea\n"


def test_a_database_in_the_workspace_opens(daemon, engine, content, folder):
    (folder / "it's my.db").write_bytes(content)
    fields = {"database": "./it's my.db", "workspace": str(folder)}

    assert daemon.run(engine, INSERT, **fields).exit_code == 1
    assert daemon.run(engine, INSERT, **fields, **WRITING).exit_code == 0
    assert daemon.run(engine, SELECT, **fields).stdout == "item\njam\ntea\n"


def test_a_database_that_was_sent_comes_back_with_what_was_committed(daemon, engine, content):
    sent = {"database": "./d.db", "files": {"d.db": encode(content)}}
    failed = daemon.run(engine, INSERT + "SELECT nope;", fetch=["d.db"], **sent)
    result = daemon.run(engine, SELECT, database="./d.db", files=failed["files"])

    assert (failed.exit_code, result.stdout) == (1, "item\njam\ntea\n")


def test_a_missing_file_is_not_taken_for_a_new_database(daemon, engine):
    result = daemon.run(engine, "SELECT 1", database="./typo.db")

    assert result.exit_code == 1 and "typo.db does not exist" in result.stderr


def test_another_engines_file_is_named_as_such(daemon, engine, content):
    other = {"sqlite": "duckdb", "duckdb": "sqlite"}[engine]
    result = daemon.run(other, SELECT, database="./d.db", files={"d.db": encode(content)})

    assert result.exit_code == 1 and f"use the language {engine}" in result.stderr


def test_a_file_that_is_no_database_is_refused(daemon, engine):
    result = daemon.run(engine, SELECT, database="./d.db", files={"d.db": encode(b"text\n" * 999)})

    assert result.exit_code == 1 and "is not a" in result.stderr


@pytest.mark.parametrize("neighbour", [".ssh", "notes.txt", "x.db2"])
def test_a_database_among_other_files_is_refused_with_the_reason(start, folder, neighbour):
    for name in ("x.db", "x.db-journal", "x.db.tmp"):
        (folder / name).touch()
    daemon = start(f"[database x]\nengine = sqlite\npath = {folder}/x.db\n")
    assert daemon.shell("ls /snip/db", database="x").stdout.split()[0] == "x.db"

    (folder / neighbour).mkdir()
    error = daemon.shell("ls /snip/db", database="x").error
    assert error.code == "unavailable" and f"'{neighbour}' is there too" in error.message
