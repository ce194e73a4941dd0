"""What a notebook's user expects of a Python session. ipykernel vouches for the values."""

import base64
import json
import re
import subprocess

import pytest
from harness import SLOW

PNG, JPEG = "image/png", "image/jpeg"
STARTS = {PNG: b"\x89PNG", JPEG: b"\xff\xd8\xff"}
SHOWN = """import io, PIL.Image
def picture(kind):
    PIL.Image.new("RGB", (4, 3)).save(data := io.BytesIO(), kind)
    return data.getvalue()
def thing(**forms):
    methods = {f"_repr_{kind}_": lambda _, form=form, **__: form for kind, form in forms.items()}
    return type("Thing", (), {"__repr__": lambda _: "thing", **methods})()"""
# Each cell is its code, what it prints, and the types of its images.
NOTEBOOKS = {
    "shell lines": [
        ("word = 'plum'", ""),
        ("!echo {word} pie", "plum pie\n"),
        ("# a comment\n\nfor n in 1, 2:\n    !echo $n\nn", "1\n2\n2\n"),
        ("lines = !printf 'a\\nb\\n'\nlist(lines)", "['a', 'b']\n"),
        ("def say(what):\n    !echo {what}\nsay('local')", "local\n"),
        ("!exit 3\n_exit_code", "3\n"),
        ("text = '''\n!echo no\n%time no'''\n(7\n% 4), len(text)", "(3, 18)\n"),
    ],
    "magics": [
        ("%time x = 6 * 7", "CPU times\n"),
        ("%%time\ny = x + 1\ny", "CPU times\n43\n"),
        ("%%bash\nfor n in 1 2; do echo $n; done", "1\n2\n"),
        ("%%bash -s {x}\necho $1", "42\n"),
        ("%%writefile made.py\nn = 5", "Writing made.py\n"),
        ("%run made.py\nn", "5\n"),
        ("%env FRUIT=fig\n!echo $$FRUIT", "env: FRUIT=fig\nfig\n"),
        ("%%capture caught\nprint('quiet')", ""),
        ("caught.stdout", "'quiet\\n'\n"),
        ("%load_ext autoreload\n%autoreload 2", ""),
        ("%config InlineBackend.figure_format = 'png'", ""),
    ],
    "matplotlib": [
        ("%matplotlib inline\nimport matplotlib.pyplot as plt\nplt.plot([1, 2]);", "", PNG),
        ("1", "1\n"),
    ],
    "values": [
        (SHOWN, ""),
        ("PIL.Image.new('RGB', (40, 30)).rotate(90, expand=True)",
         "<PIL.Image.Image image mode=RGB size=30x40>\n", PNG),
        ("thing(jpeg=picture('jpeg'))", "thing\n", JPEG),
        ("thing(png=(picture('png'), {'width': 4}))", "thing\n", PNG),
        ("thing(mimebundle={'image/png': picture('png')})", "thing\n", PNG),
        ("thing(markdown='**bold**')", "**bold**\n"),
        ("thing(png=None)", "thing\n"),
        ("thing(png=picture('png'));", ""),
        ("type(thing(markdown='no')).__name__, 1", "('Thing', 1)\n"),
        ("display(thing(jpeg=picture('jpeg')), thing(markdown='# a'), thing(png=picture('png')))",
         "thing\n# a\nthing\n", JPEG, PNG),
    ],
    "IPython.display": [
        (SHOWN + "\nopen('dot.png', 'wb').write(picture('png'));", ""),
        ("from IPython.display import Image, Markdown, display\ndisplay(Image(filename='dot.png'))",
         "<IPython.core.display.Image object>\n", PNG),
        ("Image(picture('jpeg'))", "<IPython.core.display.Image object>\n", JPEG),
        ("display(Markdown('# Title'), [1], thing(png=picture('png')))", "# Title\n[1]\nthing\n",
         PNG),
        ("display({'text/markdown': '*raw*'}, raw=True)", "*raw*\n"),
    ],
    "tasks": [
        ("import asyncio\nasync def slow(n):\n    await asyncio.sleep(.05); return n\n"
         "t = asyncio.create_task(slow(12))", ""),
        ("await t", "12\n"),
        ("both = asyncio.gather(slow(1), asyncio.ensure_future(slow(2)))", ""),
        ("await both", "[1, 2]\n"),
        ("future = asyncio.get_event_loop().create_future()", ""),
        ("future.set_result(3)\nawait future", "3\n"),
    ],
    "pools": [
        ("from multiprocessing.pool import ThreadPool\npool = ThreadPool(2)", ""),
        ("pool.map(print, ['item 7']);", "item 7\n"),
        ("import queue, threading\njobs = queue.Queue()\n"
         "worker = threading.Thread(target=lambda: print(jobs.get())); worker.start()", ""),
        ("jobs.put('job'); worker.join()", "job\n"),
    ],
}  # fmt: skip
JUDGE = """
import json, sys
from jupyter_client.manager import run_kernel

def hear(message):
    content = message["content"]
    data = content.get("data", {})
    shown[0] += content.get("text", "") + content.get("ename", "")
    text = data.get("text/markdown", data.get("text/plain", "<Figure"))
    shown[0] += "" if text.startswith("<Figure") else text + "\\n"
    shown.extend([kind for kind in ("image/png", "image/jpeg") if kind in data][:1])

with run_kernel(kernel_name="python3") as kernel:
    for code in json.load(sys.stdin):
        shown = [""]
        kernel.execute_interactive(code, output_hook=hear)
        print(json.dumps(shown))
"""


def steady(text):
    """Without timings and addresses."""
    text = re.sub(r"CPU times.*\nWall time.*", "CPU times", text)
    return re.sub(r" at 0x\w+", "", text)


@pytest.fixture
def python(session):
    return session("python")


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebooks_cells_show_what_they_would_there(python, name):
    for code, printed, *kinds in NOTEBOOKS[name]:
        result = python.run(code, timeout_ms=60_000 * SLOW)

        assert (result.status, result.stderr, steady(result.stdout)) == ("ok", "", printed), code
        images = result.get("images", [])
        assert [image["mime_type"] for image in images] == kinds, code
        for image in images:
            assert base64.b64decode(image["data"]).startswith(STARTS[image["mime_type"]])


@pytest.mark.large
def test_ipykernel_agrees(folder):
    # From 6.29 on, it sends a thread's output to the cell that started the thread.
    cells = [cell for name, notebook in NOTEBOOKS.items() if name != "pools" for cell in notebook]
    env = {"HOME": str(folder), "PATH": "/usr/bin:/bin", "PYDEVD_DISABLE_FILE_VALIDATION": "1"}

    lines = subprocess.check_output(
        ["/usr/bin/python3", "-c", JUDGE], input=json.dumps([cell[0] for cell in cells]),
        cwd=folder, env=env, text=True, timeout=300 * SLOW,
    ).splitlines()  # fmt: skip

    assert len(lines) == len(cells)
    for (code, *expected), (printed, *kinds) in zip(cells, map(json.loads, lines)):
        assert [steady(printed.replace("\r\n", "\n")), *kinds] == expected, code


def test_ipython_is_loaded_only_for_its_own_lines(python):
    python.fails("x = (\n!echo")
    python.fails("print 'old'\n!echo")
    python.out("import sys; display(1); 5 % 3")
    assert python.out("'IPython' in sys.modules") == "False\n"


def test_a_mistake_in_a_magic_is_the_calls(python):
    assert "nothing" in python.fails("%nothing").stderr
    assert "ZeroDivisionError" in python.fails("%time 1 / 0").stderr
    assert python.fails("%%bash\necho out; exit 3").stdout == "out\n"
    assert "line 3, in <module>" in python.fails("\n!true\n1 / 0").stderr
    assert "SyntaxError" in python.fails("!true\nif").stderr
    for endless in "!sleep 999", "%%bash\nsleep 999", "%time while True: pass":
        python.times_out(endless)
    assert python.out("%%bash\necho again") == "again\n"
    assert python.out("import asyncio; asyncio.run(asyncio.sleep(0, 1))") == "1\n"


def test_without_ipython_a_magic_says_what_to_install_and_pip_is_the_projects(session, folder):
    subprocess.run(["/usr/bin/python3", "-mvenv", "--without-pip", folder / ".venv"], check=True)
    python = session("python", workspace=str(folder))

    for code in "!ls", "import os\n%matplotlib inline", "%%bash\nls", "files = !ls":
        assert "pip install ipython" in python.fails(code).stderr
    assert python.out("class A:\n    def _repr_markdown_(self): return '*a*'\nA()") == "*a*\n"


def test_the_pip_magic_runs_the_sessions_pip(python):
    package = "import os; os.mkdir('pip'); open('pip/__init__.py', 'w').close()\n"
    python.out(package + "open('pip/__main__.py', 'w').write('import sys; print(sys.argv[1:])');")

    assert python.out("%pip install -q thing").startswith("['install', '-q', 'thing']\n")


def test_a_value_that_cannot_show_itself_is_still_printed(python):
    python.out("class Broken:\n    def _repr_png_(self): 1 / 0\n"
               "    def __repr__(self): return 'broken'")  # fmt: skip

    result = python.run("Broken()")

    assert (result.status, result.stdout) == ("ok", "broken\n")
    assert "ZeroDivisionError" in result.stderr
    assert python.out("Broken") == "<class '__main__.Broken'>\n"
    assert python.out("from unittest.mock import Mock; Mock()").startswith("<Mock id=")


def test_a_chart_that_cannot_be_drawn_says_how_to_save_it(python):
    python.out("import plotly.graph_objects as go\nchart = go.Figure(go.Bar(y=[1, 2]))",
               timeout_ms=60_000 * SLOW)  # fmt: skip

    for code in "chart", "chart.show()", "display(chart)":
        result = python.run(code)
        assert (result.status, result.stdout) == ("ok", ""), result
        assert "cannot be drawn" in result.stderr and 'write_html("chart.html")' in result.stderr
    saved = python.run('chart.write_html("chart.html", include_plotlyjs=False)', fetch=["*.html"])
    assert b"Plotly.newPlot" in saved.files["chart.html"]


def test_asyncio_run_leaves_the_sessions_tasks_alone(python):
    python.out("import asyncio\ntask = asyncio.create_task(asyncio.sleep(.05, 'task'))")

    assert python.out("asyncio.run(asyncio.sleep(0, 'run'))") == "'run'\n"
    python.times_out("await asyncio.sleep(999)")
    assert python.out("later = asyncio.ensure_future(asyncio.sleep(0, 'later'))") == ""
    assert python.out("await task, await later") == "('task', 'later')\n"


def test_a_process_pool_of_an_earlier_call_prints_for_this_one(python):
    python.out("import multiprocessing; pool = multiprocessing.Pool(1)")

    assert python.out("pool.map(print, ['item 7']);") == "item 7\n"
