"""What is particular to SQLite and to DuckDB."""

import functools

import pytest
from harness import AMPLE_MS, SLOW, encode

SALES = {"sales.csv": encode(b'item,price\ntea,3\n"nuts, salted",4\ntea,5\n')}
TOTALS = "SELECT item, sum(price) AS total FROM sales GROUP BY 1 ORDER BY 1"
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)"
TOTALS_CSV = 'item,total\n"nuts, salted",4\ntea,8\n'


def test_dot_commands_work_in_order_with_queries(daemon):
    result = daemon.run("sql", "CREATE TABLE t (a);\n.tables\nSELECT 1 AS n;\n.schema\n.dump t")

    assert result.stdout.startswith("t\nn\n1\nCREATE TABLE t (a);\nPRAGMA foreign_keys=OFF;\n")


def test_a_dot_commands_own_queries_make_no_tables(daemon):
    code = "CREATE TABLE t (a); INSERT INTO t VALUES (1);\n.tables\n.schema\n.dump\nSELECT a FROM t"
    result = daemon.run("sql", code, format="json")

    assert result.tables == [{"columns": ["a"], "rows": [[1]]}]
    assert "INSERT INTO t VALUES(1);" in result.stdout


@pytest.mark.parametrize("start", [".import", ".import --csv", ".mode csv\n.headers on\n.import"])
def test_import_reads_csv(daemon, start):
    code = f"{start} sales.csv sales\n{TOTALS}"

    assert daemon.run("sql", code, files=SALES).stdout == TOTALS_CSV
    tables = daemon.run("sql", code, files=SALES, format="json").tables
    assert tables[0]["rows"] == [["nuts, salted", 4], ["tea", 8]]


def test_import_reads_csv_whatever_the_format(daemon):
    result = daemon.run("sql", f".import sales.csv sales\n{TOTALS}", files=SALES, format="table")

    assert "| nuts, salted |     4 |\n" in result.stdout


@pytest.mark.parametrize(
    "engine, load",
    [
        ("sqlite", ".import /dev/stdin sales\n"),
        ("duckdb", "CREATE TABLE sales AS FROM read_csv('/dev/stdin');"),
    ],
)
def test_stdin_is_free_for_data(daemon, engine, load):
    assert daemon.run(engine, load + TOTALS, stdin_base64=SALES["sales.csv"]).stdout == TOTALS_CSV


REFUSED_ROW = {"rows.csv": encode(b"a,b\n1,2\n1,3\n4,5\n")}
KEYED = "CREATE TABLE t (a PRIMARY KEY, b);\n"


@pytest.mark.parametrize("begin", ["", "BEGIN;\n"])
def test_a_row_that_import_cannot_insert_stops_the_run(daemon, begin):
    code = f"{KEYED}{begin}.import --skip 1 rows.csv t\nSELECT 1"
    files = {**REFUSED_ROW, "a.db": ""}
    result = daemon.run("sql", code, files=files, database="./a.db", fetch=["a.db*"])

    assert (result.exit_code, result.stdout, list(result.files)) == (1, "", ["a.db"])
    assert "row 2: UNIQUE constraint failed: t.a" in result.stderr


def test_a_session_keeps_nothing_of_a_failed_import(start):
    call = functools.partial(start().run, "sqlite", session="s")
    failed = call(f"{KEYED}.import --skip 1 rows.csv t", files=REFUSED_ROW)
    after = call("BEGIN; SELECT count(*) AS n FROM t; COMMIT")

    assert (failed.exit_code, failed.session_state) == (1, "new")
    assert (after.status, after.stdout, after.session_state) == ("ok", "n\n0\n", "kept")


def test_a_table_may_ask_to_ignore_such_rows(daemon):
    table = KEYED.replace("KEY", "KEY ON CONFLICT IGNORE")
    code = f"{table}.import --skip 1 rows.csv t\nSELECT count(*) AS n FROM t"

    assert daemon.run("sql", code, files=REFUSED_ROW).stdout == "n\n2\n"


@pytest.mark.parametrize("command", [".import absent.csv t", ".nonsense"])
def test_a_failed_dot_command_stops_the_run(daemon, command):
    result = daemon.run("sql", f"{command}\nSELECT 1")

    assert (result.exit_code, result.stdout) == (1, "") and result.stderr


def test_sqlite_refuses_lines_that_end_in_cr_alone(daemon):
    result = daemon.run("sql", "-- totals\rSELECT 1;\r")

    assert result.exit_code == 1 and "CR alone" in result.stderr


def test_a_snippet_may_choose_the_shells_own_layout(daemon):
    assert daemon.run("sql", ".mode line\nSELECT 1 AS a").stdout in ("    a = 1\n", "a: 1\n")
    assert daemon.run("sql", ".headers off\nSELECT 1 AS a").stdout == "1\n"


def test_once_writes_a_result_to_a_file(daemon):
    code = ".once out.csv\nSELECT 1 AS a;\nSELECT 2 AS b;"
    result = daemon.run("sql", code, fetch=["out.csv"], format="json")

    assert result.files == {"out.csv": b"a\n1\n"}
    assert [table["rows"] for table in result.tables] == [[[1]], [[2]]]


@pytest.mark.parametrize(
    "code",
    [
        ".o out.csv\nSELECT 1 AS a;",
        ". onc out.csv\nSELECT 1 AS a;",
        ".read report.sql",
        ".rea 'all reports.sql'\r\n",
        ".read /dev/stdin",
    ],
)
def test_a_redirection_holds_when_it_is_abbreviated_or_included(daemon, code):
    report = ".output out.csv\nSELECT 1 AS a;\n"
    files = {"report.sql": encode(report.encode()), "all reports.sql": encode(b".read report.sql")}

    result = daemon.run("sql", code, files=files, stdin=report, fetch=["out.csv"])

    assert (result.stdout, result.files) == ("", {"out.csv": b"a\n1\n"})


@pytest.mark.parametrize(
    "command, printed",
    [(".m list", "a|b\n1|\n"), (".h off", "1,\n"), (".se :", "a:b\n1:\n"), (".nu -", "a,b\n1,-\n")],
)
def test_a_layout_may_be_abbreviated(daemon, command, printed):
    assert daemon.run("sql", f"{command}\nSELECT 1 AS a, NULL AS b").stdout == printed


def test_an_included_file_with_no_layout_keeps_the_format(daemon):
    files = {"plain.sql": encode(b".h on\nSELECT 1 AS a WHERE 0;")}

    assert daemon.run("sql", ".read plain.sql", files=files).stdout == "a\n"


@pytest.mark.parametrize("engine, plan", [("sqlite", " QUERY PLAN"), ("duckdb", "")])
def test_a_plan_is_printed_as_the_engine_draws_it(daemon, engine, plan):
    output = daemon.run(engine, f"CREATE TABLE t (a int); EXPLAIN{plan} SELECT * FROM t").stdout

    assert "SCAN" in output and '"' not in output


@pytest.mark.parametrize("layout, row", [("csv", "1\n"), ("table", "| 1 |\n")])
def test_rows_of_a_query_that_stalls_survive_its_timeout(daemon, layout, row):
    code = f"{ENDLESS} SELECT i FROM n WHERE i = 1"
    result = daemon.run("sql", code, format=layout, timeout_ms=AMPLE_MS)

    assert result.status == "timeout" and result.stdout.endswith(row)


def test_endless_json_is_flagged_as_cut_when_it_times_out(daemon):
    code = f"{ENDLESS} SELECT zeroblob(9999) FROM n"
    result = daemon.run("sql", code, format="json", timeout_ms=AMPLE_MS)

    assert result.status == "timeout" and result.tables[0]["rows"] and "tables" in result.truncated


def test_sqlite_values_are_exact_in_json(daemon):
    code = "SELECT 1.0, 1e300, 9e999, 'a' || char(0) || 'b', x'', -9223372036854775808"
    row = daemon.run("sql", code, format="json").tables[0]["rows"][0]

    assert repr(row) == repr([1.0, 1e300, "Inf", "a\0b", "", -(2**63)])


def test_duckdb_values_are_exact_in_json(daemon):
    code = f"""SET TimeZone = 'Asia/Tokyo';
        SELECT {2**127 - 1}, -0.5::decimal(2, 2), true, 'nan'::double, [1, NULL], {{a: 'x'}},
        DATE '2024-02-29', TIMESTAMPTZ '2020-01-01 00:00:00+00'"""

    assert daemon.run("duckdb", code, format="json").tables[0]["rows"][0] == [
        2**127 - 1, -0.5, True, "nan", "[1, NULL]", "{'a': x}",
        "2024-02-29", "2020-01-01 09:00:00+09",
    ]  # fmt: skip


def test_duckdb_prints_every_type_as_it_casts_it(daemon):
    printed = daemon.run("duckdb", "FROM test_all_types()")
    cast = daemon.run("duckdb", "SELECT COLUMNS(*)::VARCHAR FROM test_all_types()")

    assert (printed.exit_code, printed.stdout) == (0, cast.stdout)


def test_duckdb_splits_statements_only_outside_quotes_and_comments(daemon):
    code = r"""SELECT 'a'';' AS "b;""c", E'\';' AS d, $$;$$ AS e, $t$$$;$t$ AS f$g$ -- ;
        /* /* ; */ ; */ , '\' AS h; SELECT 2 AS i"""

    assert daemon.run("duckdb", code).stdout == "\"b;\"\"c\",d,e,f$g$,h\na';,';,;,$$;,\\\ni\n2\n"


def test_duckdb_fails_when_a_query_does_after_its_first_rows(daemon):
    code = "SELECT if(i = 900000, error('boom'), i) FROM range(1000000) t(i); SELECT 'after'"
    result = daemon.run("duckdb", code)

    assert result.exit_code == 1 and "boom" in result.stderr and "after" not in result.stdout


def test_duckdb_says_what_to_use_for_a_dot_command(daemon):
    result = daemon.run("duckdb", ".tables")

    assert result.exit_code == 1 and "SHOW TABLES" in result.stderr


def test_duckdb_reads_csv_and_parquet_from_the_working_directory(daemon):
    code = "COPY (FROM 'sales.csv') TO 'sales.parquet'"
    parquet = daemon.run("duckdb", code, files=SALES, fetch=["*.parquet"])["files"]
    code = TOTALS.replace("sales", "'sales.parquet'")

    assert daemon.run("duckdb", code, files=parquet).stdout == TOTALS_CSV


def test_duckdb_is_sized_to_the_run(start):
    daemon = start("[tier read-only duckdb]\ncpus = 2\n")
    code = "SELECT current_setting('memory_limit') AS m, current_setting('threads') AS t"

    assert daemon.run("duckdb", code, memory_mb=1000).stdout == "m,t\n600.0 MiB,2\n"


@pytest.mark.large
def test_duckdb_spills_to_a_writable_workspace_and_leaves_nothing_there(daemon, folder):
    code = """CREATE TABLE t AS SELECT hash(range) a, hash(range + 1) b, hash(range + 2) c
        FROM range(10_000_000); SELECT count(*) AS n FROM t WHERE a != b AND b != c"""
    fields = {"workspace": str(folder), "memory_mb": 160}

    assert daemon.run("duckdb", code, **fields).status == "memory_limit"
    result = daemon.run("duckdb", code, tier="workspace-write", **fields)

    assert (result.stdout, result.stderr) == ("n\n10000000\n", "")
    assert not list(folder.iterdir())


def test_duckdb_without_its_library_is_unavailable(start):
    daemon = start("[language duckdb]\nneeds = /usr/local/lib/absent/libduckdb.so\n")
    error = daemon.run("duckdb", "SELECT 1").error

    assert error.code == "unavailable" and "make runtimes" in error.message
    assert daemon.run("sql", "SELECT 1 AS a").stdout == "a\n1\n"


@pytest.mark.large
def test_duckdb_groups_a_gigabyte_of_csv_within_the_shipped_ceilings(daemon, folder):
    groups = 200000
    block = "".join(f"customer-{i:06},{i % 97},2024-05-17,a short note\n" for i in range(groups))
    repeats = 2**30 // len(block) + 1
    with (folder / "big.csv").open("w") as big:
        big.writelines(["customer,amount,day,note\n", *[block] * repeats])
    code = """SELECT count(*) AS groups, sum(n) AS n, sum(total) AS total FROM
        (SELECT customer, count(*) AS n, sum(amount) AS total FROM 'big.csv' GROUP BY customer)"""
    result = daemon.run("duckdb", code, workspace=str(folder), timeout_ms=60000 * SLOW)

    total = repeats * sum(i % 97 for i in range(groups))
    assert result.stdout == f"groups,n,total\n{groups},{groups * repeats},{total}\n", result.stderr


SCHEMA = "CREATE TABLE t (a); CREATE TABLE u (b); CREATE INDEX i ON t (a);\n"


@pytest.mark.parametrize("layout", ["csv", "table", "json"])
@pytest.mark.parametrize("before", ["", ".headers on\n", ".headers on\n.mode column\n"])
def test_listings_have_no_titles(daemon, before, layout):
    code = f"{SCHEMA}{before}.tables\n.indexes\n.schema u\n.ta u\r\n.fullschema"
    result = daemon.run("sql", code, format=layout)

    assert result.stdout.split() == f"t u i CREATE TABLE u (b); u {SCHEMA}".split() + (
        "/* No STAT tables available */".split()
    )
    assert not result.get("tables")


def test_a_listing_goes_where_the_output_does(daemon):
    result = daemon.run("sql", f"{SCHEMA}.once names\n.tables", fetch=["names"])

    assert (result.stdout, result.files["names"].split()[-2:]) == ("", [b"t", b"u"])


@pytest.mark.parametrize(
    "code",
    [
        "SELECT t\n.a FROM t; SELECT t\n.a FROM t; SELECT a FROM t;",
        "SELECT a FROM t; SELECT a FROM t; SELECT t\r\n.a FROM t" + " " * 200 + "-- long",
        ".read inner.sql\nSELECT a FROM t;\n.read inner.sql",
    ],
)
def test_the_snippets_queries_are_told_from_a_commands(daemon, code):
    files = {"inner.sql": encode(b".tables\nSELECT a FROM t")}
    code = f"{SCHEMA}INSERT INTO t VALUES (1);\n.tables\n{code}"

    result = daemon.run("sql", code, files=files, format="json")

    assert result.tables == [{"columns": ["a"], "rows": [[1]]}] * 3


def test_a_plan_that_eqp_adds_does_not_take_the_place_of_the_rows(daemon):
    code = f"{SCHEMA}INSERT INTO u VALUES (1);\n.eqp on\nSELECT b FROM u"
    result = daemon.run("sql", code, format="json")

    assert result.tables == [{"columns": ["b"], "rows": [[1]]}] and "SCAN" in result.stdout
