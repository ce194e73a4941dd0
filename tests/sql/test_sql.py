"""What every SQL engine promises alike."""

import contextlib
import csv
import io
import json
from pathlib import Path

import pytest
from harness import AMPLE_MS, BUILD, SLOW, Daemon
from sql_servers import Cluster

MILLION = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000)
SELECT (a.i - 1) * 1000 + b.i AS i, 'some text to make a row wider' AS t FROM n a, n b ORDER BY 1"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
ROWS = "SELECT 7 AS n, 'a|b' AS s UNION ALL SELECT 1000, '日本\nx' UNION ALL SELECT NULL, ''"


class Engine:
    def __init__(self, daemon, name):
        self.daemon, self.name = daemon, name
        self.fields = {"database": "sales"} if name == "postgres" else {}

    def __call__(self, code, **fields):
        return self.daemon.run(self.name, code, **self.fields, **fields)

    def snipctl(self, *args, **options):
        database = ["--database", "sales"] if self.fields else []
        return self.daemon.snipctl("exec", "--lang", self.name, *database, *args, **options)


@pytest.fixture(scope="module")
def policy():
    with Cluster() as cluster:
        yield cluster.start_local()


@pytest.fixture(scope="module")
def served(policy):
    daemon = Daemon(policy)
    yield daemon
    daemon.stop()


@pytest.fixture(params=["sqlite", "duckdb", "postgres"])
def sql(request, served):
    return Engine(served, request.param)


def test_each_query_prints_csv_with_a_header(sql):
    result = sql("-- one; two\nSELECT 1 AS a, 'x;y' AS b;\n/* ; */ SELECT 2 AS c")

    assert (result.stdout, result.stderr, result.exit_code) == ("a,b\n1,x;y\nc\n2\n", "", 0)


def test_an_empty_result_has_its_header(sql):
    assert sql("SELECT 1 AS a, 2 AS b WHERE 1 = 0").stdout == "a,b\n"


def test_a_snippet_of_comments_succeeds(sql):
    result = sql("-- nothing\n;\n")

    assert (result.stdout, result.stderr, result.exit_code) == ("", "", 0)


def test_csv_reads_back_as_the_same_values(sql):
    values = ["a,b", 'say "hi"', "two\nlines", " padded ", "naïve 日本", "back\\slash"]
    result = sql("SELECT " + ", ".join(f"'{value}' AS \"c,{i}\"" for i, value in enumerate(values)))

    assert list(csv.reader(io.StringIO(result.stdout))) == [[f"c,{i}" for i in range(6)], values]


def test_csv_tells_null_from_the_empty_string(sql):
    assert sql("SELECT NULL AS a, '' AS b").stdout == 'a,b\n,""\n'


@pytest.mark.parametrize("mistake", ["SELECT nope", "nope 2"])
@pytest.mark.parametrize("separator", [";\n", "; "])
def test_the_first_error_stops_the_run(sql, mistake, separator):
    result = sql(separator.join(["SELECT 1 AS a", mistake, "SELECT 3 AS c;"]))

    assert (result.status, result.exit_code, result.stdout) == ("error", 1, "a\n1\n")
    assert "nope" in result.stderr


def test_a_file_saved_on_windows_runs_alike(sql):
    result = sql("\ufeff-- a\r\nSELECT 'x\r\ny' AS a;\r\nSELECT 2 AS b\r\n")

    assert result.stdout == 'a\n"x\ny"\nb\n2\n'


def test_a_table_is_aligned(sql):
    assert sql(ROWS, format="table").stdout == (
        "+------+---------+\n"
        "| n    | s       |\n"
        "+------+---------+\n"
        "|    7 | a|b     |\n"
        "| 1000 | 日本\\nx |\n"
        "| NULL |         |\n"
        "+------+---------+\n"
    )


def test_a_table_drops_no_rows(sql):
    lines = sql(MILLION.replace("1000", "100"), format="table").stdout.splitlines()

    assert [int(line.split("|")[1]) for line in lines[3:-1]] == list(range(1, 10001))


def test_markdown_keeps_values_in_their_cells(sql):
    assert sql(ROWS + "; SELECT 1 AS z WHERE 1 = 0", format="markdown").stdout == (
        "| n | s |\n| --- | --- |\n| 7 | a\\|b |\n| 1000 | 日本<br>x |\n| NULL |  |\n"
        "\n| z |\n| --- |\n"
    )


def test_json_gives_one_table_for_each_query(sql):
    blob = {"sqlite": "x'00ff'", "duckdb": r"'\x00\xff'::blob", "postgres": r"'\x00ff'::bytea"}
    result = sql(
        f"""BEGIN; SELECT 9223372036854775807 AS a, NULL AS a, '1' AS "é", {blob[sql.name]} AS b,
        CAST(0.1 AS double precision) + 0.2 AS f; SELECT 1 AS z WHERE 1 = 0; COMMIT""",
        format="json",
    )
    assert result.tables == [
        {"columns": ["a", "a", "é", "b", "f"], "rows": [[2**63 - 1, None, "1", "AP8=", 0.1 + 0.2]]},
        {"columns": ["z"], "rows": []},
    ]
    assert (result.stdout, result.exit_code, "truncated" in result) == ("", 0, False)


def test_json_keeps_the_tables_before_an_error(sql):
    result = sql("SELECT 1 AS a; SELECT nope", format="json")

    assert (result.tables, result.exit_code) == ([{"columns": ["a"], "rows": [[1]]}], 1)


def test_printed_rows_survive_a_timeout(sql):
    result = sql(f"SELECT 1 AS a;\n{ENDLESS}", timeout_ms=AMPLE_MS)

    assert (result.status, result.stdout) == ("timeout", "a\n1\n")


def test_arguments_are_refused_rather_than_ignored(sql):
    result = sql("SELECT 1", args=["x"])

    assert (result.exit_code, result.stderr) == (1, "SQL takes no arguments\n")


def test_policy_says_which_engine_sql_means(daemon, start):
    other = start("[language sql]\nengine = duckdb\n")

    assert daemon.run("sql", "SELECT typeof(1) AS t").stdout == "t\ninteger\n"
    assert other.run("sql", "SELECT typeof(1) AS t").stdout == "t\nINTEGER\n"


def test_an_unknown_format_is_refused(daemon):
    assert daemon.run("sql", "SELECT 1", format="xml").error.code == "bad_request"


def peak_bytes(daemon):
    """Of the monitor and its front: the children that are in no sandbox's user namespace."""
    pid = daemon.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    peaks = []
    for process in (Path(f"/proc/{each}") for each in [pid, *children]):
        with contextlib.suppress(OSError, IndexError):
            if (process / "uid_map").read_text() == Path("/proc/self/uid_map").read_text():
                peaks.append(int((process / "status").read_text().split("VmHWM:")[1].split()[0]))
    assert len(peaks) >= 2
    return sum(peaks) * 1024


def test_a_million_rows_stream_whole_or_are_cut_and_flagged(sql, start, policy, folder):
    sql = Engine(start(policy), sql.name)
    sql("SELECT 1")
    before = peak_bytes(sql.daemon)
    arguments = ["--timeout", f"{60 * SLOW}s", "-c", MILLION]

    with (folder / "out.csv").open("w") as out:
        assert sql.snipctl(*arguments, stdout=out).returncode == 0
    rows = "".join(f"{i},some text to make a row wider\n" for i in range(1, 1000001))
    assert (folder / "out.csv").read_text() == "i,t\n" + rows

    as_csv = json.loads(sql.snipctl("--json", *arguments).stdout)
    assert as_csv["truncated"] == {"stdout": len("i,t\n" + rows)}

    as_json = json.loads(sql.snipctl("--json", "--format", "json", *arguments).stdout)
    kept = as_json["tables"][0]["rows"]
    assert kept == [[i + 1, "some text to make a row wider"] for i in range(len(kept))]
    assert len(kept) > 20000 and as_json["truncated"]["tables"] > len(rows)

    # The sanitizers keep freed memory, to catch its use.
    if "sanitize" not in BUILD.parts:
        assert peak_bytes(sql.daemon) - before < len(rows) / 3
