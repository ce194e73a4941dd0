"""The two recipes for PostgreSQL, with the shipped files and real servers."""

import shutil
import subprocess

import pytest
from harness import AMPLE_MS, RUN_PATH, Daemon, encode, wait_until
from sql_servers import Cluster

WRITING = {"tier": "workspace-write"}
WHO = "SELECT current_user AS role, current_database() AS db"
INSERT = "INSERT INTO orders (item) VALUES ('jam')"
GENERATING = "SELECT 'SELECT 42 AS a'\\gexec"


class Served:
    def __init__(self, cluster, daemon):
        self.cluster, self.daemon = cluster, daemon

    def __call__(self, code, language="sql", **fields):
        return self.daemon.run(language, code, database="sales", **fields)


def serve(start_recipe):
    with Cluster() as cluster:
        daemon = Daemon(start_recipe(cluster))
        cluster.callback(daemon.stop)
        yield Served(cluster, daemon)


@pytest.fixture(scope="module")
def local():
    yield from serve(Cluster.start_local)


@pytest.fixture(scope="module")
def bounced():
    yield from serve(Cluster.start_behind_pgbouncer)


@pytest.fixture(params=["local", "bounced"])
def sales(request):
    return request.getfixturevalue(request.param)


def test_a_run_is_the_reader_in_its_database(sales):
    result = sales(f"{WHO}; SELECT item FROM orders WHERE id = 1")

    assert (result.stdout, result.stderr) == ("role,db\nsnip_reader,sales\nitem\ntea\n", "")


def test_a_snippet_gets_no_other_role_or_database(sales):
    others = ["sales postgres", "sales snip_writer", "sales clerk", "payroll snip_reader"]
    others += ["postgres snip_reader", "postgres postgres", "pgbouncer pgbouncer"]
    for other in [*others, "pgbouncer snip_reader"]:
        result = sales(f"\\connect {other}\n\\echo connected")
        assert (result.exit_code, result.stdout) == (1, ""), other
        assert "FATAL" in result.stderr or "ERROR" in result.stderr, result.stderr

    assert sales("\\connect sales snip_reader\n\\echo connected").stdout == "connected\n"


@pytest.mark.parametrize(
    "statement",
    [
        INSERT,
        f"SET default_transaction_read_only = off; {INSERT}",
        "SET ROLE snip_writer",
        "CREATE TABLE mine (a int)",
        "CREATE TEMP TABLE mine (a int)",
        "SELECT lo_from_bytea(0, 'data')",
    ],
)
def test_the_servers_role_is_what_keeps_a_run_read_only(sales, statement):
    result = sales(statement)

    assert result.exit_code == 1 and "permission denied" in result.stderr


def test_a_run_has_one_socket_and_only_if_it_asks(sales):
    assert sales("ls -A /snip/db", "shell").stdout == ".s.PGSQL.5432\n"
    assert sales.daemon.shell("ls -A /snip/db").stdout == ""


def test_python_connects_by_the_url(sales):
    code = f"""import os, psycopg2
cursor = psycopg2.connect(os.environ["SNIP_DATABASE_URL"]).cursor()
cursor.execute("{WHO}")
print(cursor.fetchall())"""

    assert sales(code, "python").stdout == "[('snip_reader', 'sales')]\n"


def test_a_database_that_is_not_writable_stays_so_in_any_tier(local):
    assert "permission denied" in local(INSERT, **WRITING).stderr


def test_a_tier_that_may_write_gets_the_writers_socket(bounced):
    result = bounced(f"{WHO}; {INSERT} RETURNING item", **WRITING)

    assert result.stdout == "role,db\nsnip_writer,sales\nitem\njam\n"
    assert bounced.cluster.sql("SELECT count(*) FROM orders WHERE item = 'jam'") == "1\n"


def test_pgbouncer_logs_in_over_tls_with_scram(bounced):
    code = "SELECT ssl, client_addr FROM pg_stat_ssl JOIN pg_stat_activity USING (pid)"
    stored = "SELECT left(rolpassword, 13) FROM pg_authid WHERE rolname = 'snip_reader'"
    result = bounced(f"{code} WHERE pid = pg_backend_pid()")

    assert result.stdout == "ssl,client_addr\nt,127.0.0.1\n"
    assert bounced.cluster.sql(stored) == "SCRAM-SHA-256\n"


def test_a_run_never_holds_the_password(bounced):
    folder = bounced.cluster.dir
    result = bounced(f"\\! env; cat /proc/$PPID/cmdline ~/.pgpass {folder}/reader.txt\n\\set")

    assert "SNIP_DATABASE_URL=" in result.stdout and "reader.txt: No such file" in result.stderr
    assert not any(password in result.stdout for password in bounced.cluster.passwords.values())


def test_a_run_leaves_nothing_on_its_connection_for_the_next(bounced):
    assert bounced("SET work_mem = '77MB'; SHOW work_mem").stdout == "work_mem\n77MB\n"
    assert bounced("SHOW work_mem").stdout == "work_mem\n4MB\n"


def test_a_query_ends_on_the_server_when_its_run_does(sales):
    assert sales("SELECT pg_sleep(3600)", timeout_ms=AMPLE_MS).status == "timeout"

    sleeping = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    wait_until(lambda: sales.cluster.sql(sleeping) == "0\n", "the query to end")


def test_backslash_commands_work(local):
    assert "public,orders,table,postgres\n" in local("\\dt").stdout
    assert local("SELECT 6 AS n \\gset\nSELECT :n * 7 AS a").stdout == "a\n42\n"
    assert local("\\dt\nSELECT 1 AS a", format="json").tables == [{"columns": ["a"], "rows": [[1]]}]


@pytest.mark.parametrize("code", [GENERATING, "\\i sql/inner.sql", "\\include 'sql/outer.sql'"])
def test_gexec_runs_after_a_quote_and_in_an_included_file(local, code):
    files = {"sql/inner.sql": GENERATING, "sql/outer.sql": "\\ir inner.sql"}

    result = local(code, files={name: encode(text.encode()) for name, text in files.items()})

    assert result.stdout == "a\n42\n"


def test_an_included_file_with_no_layout_keeps_the_format(local):
    files = {"plain.sql": encode(b"SELECT E'\\t ' <> '' AS a;")}

    result = local("\\i plain.sql", files=files, format="markdown")

    assert result.stdout == "| a |\n| --- |\n| t |\n"


def test_copy_reads_stdin_and_writes_stdout(bounced):
    code = """CREATE TEMP TABLE t (a int);
        \\copy t FROM pstdin
        COPY t TO STDOUT; SELECT sum(a) FROM t"""

    assert bounced(code, stdin="1\n2\n", **WRITING).stdout == "1\n2\nsum\n3\n"


def test_postgres_values_are_exact_in_json(local):
    code = f"SELECT {10**30}, true, 'NaN'::float8, E'a\\t', ARRAY[1, 2], DATE '2024-02-29'"

    assert local(code, format="json").tables[0]["rows"] == [
        [10**30, True, "NaN", "a\t", "{1,2}", "2024-02-29"]
    ]


def test_postgres_without_a_database_says_what_it_needs(daemon):
    result = daemon.run("postgres", "SELECT 1")

    assert result.exit_code == 1 and "postgres needs a server" in result.stderr


def test_the_first_psql_on_the_path_runs(local):
    version = subprocess.check_output([shutil.which("psql", path=RUN_PATH), "--version"], text=True)

    assert local("\\echo :VERSION_NAME").stdout.strip() in version


@pytest.mark.parametrize("count", [0, 3, 4, 5])
def test_fetch_count_changes_no_result(local, count):
    queries = f"SELECT generate_series(1, {count}) AS n; SELECT 'x' AS s;"
    code = f"\\set FETCH_COUNT 2\n{queries}"

    for layout in "csv", "table":
        assert local(code, format=layout).stdout == local(queries, format=layout).stdout != ""
    for before in "", "\\pset null none\n":
        assert local(before + code, format="json").tables == [
            {"columns": ["n"], "rows": [[n + 1] for n in range(count)]},
            {"columns": ["s"], "rows": [["x"]]},
        ]


def test_with_fetch_count_psql_still_prints_a_layout_of_the_snippets(local):
    code = "\\set FETCH_COUNT 2\n\\pset format unaligned\n\\t\nSELECT generate_series(1, 5);"

    assert local(code, format="json").stdout.split() == list("12345")


def test_with_fetch_count_an_error_keeps_the_rows_before_it(local):
    code = "\\set FETCH_COUNT 2\nSELECT 12 / (5 - n) AS q FROM generate_series(1, 9) n"
    result = local(code, format="json")

    assert result.exit_code == 1 and "division by zero" in result.stderr
    assert result.tables == [{"columns": ["q"], "rows": [[3], [4], [6], [12]]}]


def test_a_query_with_parameters_gives_its_table(local):
    has_bind = int(local("\\echo :VERSION_NUM").stdout) >= 160000
    code = "SELECT $1::int AS n \\bind 7 \\g" if has_bind else "SELECT 7 AS n \\g"

    assert local(code, format="json").tables == [{"columns": ["n"], "rows": [[7]]}]


@pytest.mark.parametrize("form", ["{}", "'{}'", '"{}"'])
def test_row_count_is_that_of_the_query(local, form):
    code = "SELECT generate_series(7, 8) AS n;\n\\echo :" + form.format("ROW_COUNT")

    assert local(code).stdout == f"n\n7\n8\n{form.format(2)}\n"


def test_the_row_count_of_plpgsql_leaves_the_output_as_it_is(local):
    query = "SELECT 7 AS n, NULL AS m;"
    block = "DO $$ DECLARE n int; BEGIN GET DIAGNOSTICS n = ROW_COUNT; END $$;\n"

    assert local(block + query, format="json").stdout == local(query, format="json").stdout
