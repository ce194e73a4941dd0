"""What a session promises in every language, and the analysis that it exists for."""

import base64
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import SLOW, encode

ROWS = 2_000_000
REGIONS = ["north", "south", "east", "west"]
PNG = b"\x89PNG"

# How to keep 41, and how to print one more than that.
STATE = {
    "python": ("x = 41", "x + 1"),
    "javascript": ("const x = 41", "x + 1"),
    "typescript": ("const x: number = 41", "x + 1"),
    "shell": ("x=41", "echo $((x + 1))"),
    "sqlite": ("CREATE TABLE t AS SELECT 41 AS x", "SELECT x + 1 AS y FROM t"),
    "duckdb": ("CREATE TABLE t AS SELECT 41 AS x", "SELECT x + 1 AS y FROM t"),
}
# These print their arguments, the variable WORD and their stdin.
JS_ECHO = (
    "console.log([...process.argv.slice(2), process.env.WORD ?? '-',"
    " require('fs').readFileSync(0, 'utf8')].join(' '))"
)
ECHO = {
    "python": "import os, sys; print(*sys.argv[1:], os.getenv('WORD', '-'), sys.stdin.read())",
    "javascript": JS_ECHO,
    "typescript": JS_ECHO,
    "shell": 'echo "$@" "$(printenv WORD || echo -)" "$(cat)"',
}
# The first leaves something that prints once the file `go` exists. The second waits for that.
JS_LATE = (
    "const fs = require('fs'); const timer = setInterval(() => { if (!fs.existsSync('go')) return;"
    "console.log('late'); console.error('late'); process.stdout.write('later\\n');"
    "fs.writeFileSync('done', ''); clearInterval(timer); throw new Error('late') }, 5)",
    "fs.writeFileSync('go', ''); do await new Promise(r => setTimeout(r, 20));"
    "while (!fs.existsSync('done')); console.log('mine')",
)
PYTHON_WAIT = "open('go', 'w').close()\nwhile not os.path.exists('done'): {}\nprint('mine')"
PYTHON_LATE = (
    "import asyncio, os, sys, threading, time\n{} late():\n"
    "    while not os.path.exists('go'): {}\n"
    "    print('late'); print('late', file=sys.stderr); sys.stdout.buffer.write(b'later\\n')\n"
    "    open('done', 'w').close()\n    1 / 0\n"
)
LATE = [
    ("python", PYTHON_LATE.format("def", "time.sleep(.01)")
     + "thread = threading.Thread(target=late); thread.start()",
     PYTHON_WAIT.format("thread.join()")),
    ("python", PYTHON_LATE.format("async def", "await asyncio.sleep(.01)")
     + "task = asyncio.create_task(late()); await asyncio.sleep(0)",
     PYTHON_WAIT.format("await asyncio.sleep(.01)")),
    ("javascript", *JS_LATE),
    ("typescript", *JS_LATE),
    ("shell", "{ until [[ -e go ]]; do sleep .01; done; echo late; echo late >&2; echo later;"
     ">done; } &",
     ">go; wait; [[ -e done ]] && echo mine"),
]  # fmt: skip


@pytest.mark.parametrize("language", STATE)
def test_state_is_kept_and_belongs_to_one_session(session, language):
    one, other = session(language), session(language)
    keep, recall = STATE[language]

    assert one.out(keep) == ""
    assert one.out("") == ""
    assert one.out(recall).split()[-1] == "42"
    assert "42" not in other.run(recall).stdout


@pytest.mark.parametrize("language", STATE)
def test_a_syntax_error_keeps_the_state(session, language):
    notebook = session(language)
    notebook.out(STATE[language][0])

    for broken in "if ) (", "'unclosed":
        assert notebook.fails(broken, 2 if language == "shell" else 1).stderr
    assert notebook.out(STATE[language][1]).split()[-1] == "42"


@pytest.mark.parametrize("language", STATE)
def test_a_full_scratch_space_does_not_lock_a_session(session, language):
    fill = "cat /dev/zero >/tmp/fill 2>/dev/null"
    js = f"require('child_process').spawnSync('sh', ['-c', '{fill}']); 0"
    filler = {
        "python": f"import os; os.system('{fill}')", "javascript": js, "typescript": js,
        "shell": fill, "sqlite": ".shell cp /dev/zero /tmp/fill",
        "duckdb": "COPY (SELECT repeat('x', 9999) FROM range(99999)) TO '/tmp/fill'",
    }  # fmt: skip
    notebook = session(language, memory_mb=1024)
    notebook.out(STATE[language][0])
    notebook.run(filler[language])

    assert notebook.out(STATE[language][1]).split()[-1] == "42"


@pytest.mark.parametrize("language", ECHO)
def test_arguments_variables_and_stdin_last_for_one_call(session, language):
    notebook, code = session(language), ECHO[language]

    assert notebook.out(code, args=["a", "b c"], env={"WORD": "é"}, stdin="in") == "a b c é in\n"
    notebook.out("", stdin="never read")
    assert notebook.out(code) == "- \n"
    assert notebook.out(code, args=["d"], env={"WORD": "2"}, stdin="more") == "d 2 more\n"


@pytest.mark.parametrize(
    "language, code",
    [
        ("python", "import time; print(time.localtime(0).tm_hour)"),
        ("javascript", "new Date(0).getHours()"),
        ("typescript", "new Date(0).getHours()"),
        ("shell", "printf '%(%-H)T\\n' 0"),
    ],
)
def test_a_time_zone_takes_effect_for_its_call(session, language, code):
    notebook = session(language)

    zones = [{"TZ": "UTC"}, {"TZ": "Asia/Tokyo"}, {}]
    first, second, third = (notebook.out(code, env=env) for env in zones)
    assert (first, second, third) == ("0\n", "9\n", session(language).out(code))


@pytest.mark.parametrize("language, leave, wait", LATE)
def test_what_an_earlier_calls_work_prints_during_a_call_is_that_calls(
    session, language, leave, wait
):
    notebook = session(language)

    assert notebook.out(leave) == ""
    result = notebook.run(wait)
    assert (result.status, result.stdout) == ("ok", "late\nlater\nmine\n")
    assert result.stderr.startswith("late\n")


@pytest.mark.parametrize(
    "language, code",
    [
        ("python", r"print('D\0RD\0', end='')"),
        ("javascript", r"void process.stdout.write('D\0RD\0')"),
        ("typescript", r"void process.stdout.write('D\0RD\0')"),
        ("shell", r"exec 3>&1; printf 'D\0R'; printf 'D\0' >&3"),
    ],
)
def test_nothing_printed_ends_a_call(session, language, code):
    notebook = session(language)
    rest = {"python": "exit(7)", "shell": "exit 7"}.get(language, "process.exit(7)")

    assert notebook.fails(f"{code}; {rest}", 7).stdout == "D\0RD\0"
    assert notebook.out("") == ""


@pytest.mark.parametrize("language", STATE)
def test_an_interrupt_at_any_moment_spares_the_state_and_the_next_call(session, language):
    notebook, (keep, recall) = session(language), STATE[language]
    js = "for (const end = Date.now() + 2; Date.now() < end; );"
    sql = "WITH c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c WHERE n < 9999)"
    brief = {
        "python": "import time; time.sleep(.002)", "javascript": js, "typescript": js,
        "shell": "sleep .001", "sqlite": sql + " SELECT count(*) FROM c",
        "duckdb": "SELECT sum(range) FROM range(500000)",
    }  # fmt: skip
    notebook.out(keep)

    for attempt in range(40):
        result = notebook.run(brief[language], timeout_ms=1 + attempt % 5)
        assert result.status in ("ok", "timeout"), result
        assert notebook.out(recall).split()[-1] == "42"


@pytest.mark.parametrize("language", ECHO)
def test_large_code_and_output_pass_whole(session, language):
    text = "é" * 300_000
    code = {"python": "print('{}')", "shell": "echo '{}'"}.get(language, "console.log('{}')")

    assert session(language).out(code.format(text)) == text + "\n"


@pytest.fixture(scope="module")
def sales():
    """A workspace with 100 MB of CSV. Row n has n % 100 units, in region n % 4."""
    folder = Path(tempfile.mkdtemp(prefix="snipd-test-", dir="/var/tmp"))
    folder.chmod(0o755)
    tails = [f",{REGIONS[n % 4]},{n},{n}.25,a product with the number {n:03}\n" for n in range(100)]
    with open(folder / "sales.csv", "w") as file:
        file.write("id,region,units,price,product\n")
        file.writelines(f"{n}{tails[n % 100]}" for n in range(ROWS))
    assert (folder / "sales.csv").stat().st_size >= 100_000_000
    yield {"workspace": str(folder), "timeout_ms": 60_000 * SLOW}
    shutil.rmtree(folder)


def units_at_least(least):
    return sum(range(least, 100)) * ROWS // 100


@pytest.mark.large
def test_pandas_loads_100_mb_once_and_answers_twenty_questions(session, sales):
    notebook = session("python", **sales)
    notebook.out("import pandas as pd\ndf = pd.read_csv('sales.csv')\nloaded = id(df)")

    for least in range(8):
        question = f"int(df.units[df.units >= {least * 10}].sum())"
        assert notebook.out(question) == f"{units_at_least(least * 10)}\n"
    assert "KeyError: 'profit'" in notebook.fails("df['profit'].sum()").stderr
    notebook.out("df['total'] = df.units * df.price")
    notebook.times_out("while True:\n    df.total.describe()")
    plot = notebook.run("df.groupby('region').total.sum().plot.bar();", timeout_ms=60_000 * SLOW)
    assert [base64.b64decode(image["data"])[:4] for image in plot.images] == [PNG]
    for n in range(7):
        row = f"df.loc[{n * 250_001}, 'region']"
        assert notebook.out(row) == f"'{REGIONS[n * 250_001 % 4]}'\n"
    assert notebook.out("id(df) == loaded, df.shape") == f"(True, ({ROWS}, 6))\n"


@pytest.mark.parametrize(
    "language, load",
    [
        ("sqlite", "CREATE TABLE sales (id INTEGER PRIMARY KEY, region, units INT, price REAL, "
                   "product);\n.import --skip 1 sales.csv sales"),
        ("duckdb", "CREATE TABLE sales AS FROM 'sales.csv'"),
    ],
)  # fmt: skip
@pytest.mark.large
def test_sql_loads_100_mb_once_and_answers_twenty_questions(session, sales, language, load):
    notebook = session(language, **sales)
    notebook.out(load)

    for least in range(8):
        question = f"SELECT sum(units) AS n FROM sales WHERE units >= {least * 10}"
        assert notebook.out(question) == f"n\n{units_at_least(least * 10)}\n"
    assert "profit" in notebook.fails("SELECT sum(profit) FROM sales").stderr
    notebook.out("CREATE TEMP VIEW regions AS SELECT region, count(*) AS n FROM sales GROUP BY 1")
    notebook.times_out("SELECT sum(a.price * b.price) FROM sales a, sales b")
    chart = notebook.run("SELECT * FROM regions ORDER BY 1", format="json")
    assert chart.tables[0]["rows"] == [[region, ROWS // 4] for region in sorted(REGIONS)]
    for n in range(7):
        row = f"SELECT region FROM sales WHERE id = {n * 250_001}"
        assert notebook.out(row) == f"region\n{REGIONS[n * 250_001 % 4]}\n"
    assert notebook.out("SELECT count(*) AS n FROM sales") == f"n\n{ROWS}\n"


def test_files_come_and_go_with_each_call(session):
    notebook = session("python")
    notebook.out("kept = open('a').read()", files={"a": encode(b"one ")})

    code = "open('c', 'w').write(kept + open('b').read());"
    assert notebook.run(code, files={"b": encode(b"two")}, fetch=["c"]).files == {"c": b"one two"}
