"""A Python session behaves as a notebook does."""

import subprocess

import pytest
from harness import SLOW, encode


@pytest.fixture
def python(session):
    return session("python")


def test_only_a_final_expression_is_printed(python):
    for code, printed in [
        ("1\n2", "2\n"), ("'é'", "'é'\n"), ("None", ""), ("x = 3", ""), ("x;", ""),
        ("'é;' ;  # quiet", ""), ("x  # loud;", "3\n"), ("_ + 1", "4\n"), ("if x:\n    x", ""),
        ("print(1); x", "1\n3\n"), ("# nothing", ""), ("__name__", "'__main__'\n"),
    ]:  # fmt: skip
        assert python.out(code) == printed, code


def test_a_traceback_shows_the_lines_of_each_call_and_no_others(python):
    python.out("def half(n):\n    return n / 0")

    stderr = python.fails("before = 1\nhalf(3)\nbefore = 2").stderr

    frames = [line.split(", ", 1)[1] for line in stderr.splitlines() if line.startswith("  File")]
    assert frames == ["line 2, in <module>", "line 2, in half"]
    assert "half(3)" in stderr and "return n / 0" in stderr
    assert python.out("before") == "1\n"


def test_a_syntax_error_in_the_last_line_runs_nothing(python):
    assert python.fails("print('ran')\n(yield)").stdout == ""


def test_exit_ends_only_the_call(python):
    python.fails("x = 1; exit(3); x = 2", 3)
    assert python.fails("import sys; sys.exit('why')").stderr == "why\n"
    assert python.out("x, input()", stdin="line\nunread\n") == "(1, 'line')\n"
    assert python.out("sys.stdin.read()", stdin="next") == "'next'\n"


def test_await_works_at_the_top_level_and_so_does_asyncio_run(python):
    python.out("import asyncio\nqueue = asyncio.Queue()\ntask = asyncio.create_task(queue.get())\n"
               "await asyncio.sleep(0)")  # fmt: skip

    assert python.out("asyncio.run(asyncio.sleep(0, 'run'))") == "'run'\n"
    assert python.out("queue.put_nowait(5)\nawait task") == "5\n"
    stderr = python.fails("await asyncio.sleep(0)\n1 / 0").stderr
    assert "ZeroDivisionError" in stderr and "asyncio/" not in stderr


@pytest.mark.parametrize(
    "endless",
    [
        "while True: pass",
        "while True: print('x' * 999)",
        "import time; time.sleep(999)",
        "import subprocess; subprocess.run(['sleep', '999'])",
        "import threading; threading.Event().wait()",
        "import re; re.match('(a+)+b', 'a' * 99)",
        "await asyncio.sleep(999)",
        "await asyncio.sleep(0)\nwhile True: pass",
        "while True:\n    await asyncio.sleep(.001)\n    ticks += 1",
        "asyncio.run(asyncio.sleep(999))",
        "class Slow:\n    def __repr__(self):\n        while True: pass\nSlow()",
    ],
)
def test_an_endless_call_is_interrupted_and_stays_stopped(python, endless):
    python.out("import asyncio, signal; ticks = 0; signal.signal(signal.SIGINT, signal.SIG_DFL);")

    for _ in range(2):
        assert "/snip/lib" not in python.times_out(endless).stderr
    assert python.out("seen = ticks\nawait asyncio.sleep(.02)\nticks - seen") == "0\n"


def test_a_fork_does_not_answer_for_its_parent(python):
    code = "import os\nif pid := os.fork():\n    print(os.waitpid(pid, 0)[1] >> 8)\nelse:\n    {}"

    assert python.out(code.format("print('child')")) == "child\n0\n"
    assert python.out(code.format("exit(4)")) == "4\n"
    assert python.out("pid > 0") == "True\n"


def test_functions_from_earlier_calls_can_be_pickled_inspected_and_pooled(python):
    python.out("def square(n):\n    return n * n")

    code = "import multiprocessing\nwith multiprocessing.Pool(2) as p: print(p.map(square, [2, 3]))"
    assert python.out(code) == "[4, 9]\n"
    assert "n * n" in python.out("import inspect; inspect.getsource(square)")


def test_an_old_thread_pool_and_an_old_logger_print_for_the_call_that_uses_them(python):
    python.out("import concurrent.futures, logging, sys\n"
               "logging.basicConfig(stream=sys.stdout, format='%(message)s')\n"
               "pool = concurrent.futures.ThreadPoolExecutor(1)\n"
               "pool.submit(int).result();")  # fmt: skip

    assert python.out("pool.submit(logging.error, 'now').result()") == "now\n"


def test_closed_streams_come_back(python):
    python.out("import os, sys; sys.stdout.close(); sys.stdin.close(); os.close(1)")

    assert python.out("input()", stdin="back") == "'back'\n"


def test_streams_may_be_wrapped_anew(python):
    python.out("import io, sys; sys.stdout = io.TextIOWrapper(sys.stdout.detach(), 'latin-1')\n"
               "sys.stdin = io.TextIOWrapper(sys.stdin.buffer)")  # fmt: skip

    assert python.out("input(), sys.stdout.encoding", stdin="in") == "('in', 'latin-1')\n"
    python.out("sys.stdout.detach();")
    assert python.out("'back'") == "'back'\n"


def test_a_future_import_lasts(python):
    python.out("from __future__ import annotations")

    assert python.out("def f(x: Unknown): pass\nf.__annotations__") == "{'x': 'Unknown'}\n"


def test_each_call_returns_its_own_figures(python):
    def count(code):
        result = python.run(code, timeout_ms=60_000 * SLOW)
        assert result.status == "ok", result
        return len(result.get("images", []))

    assert count("import matplotlib.pyplot as plt\nplt.plot([1, 2]); plt.show()") == 1
    assert count("1") == 0
    assert count("plt.figure(); figure, axes = plt.subplots()") == 2
    assert count("axes.plot([3, 1])") == 0
    assert count("figure") == 1
    assert count("display(figure); pass") == 1


def test_display_prints_and_a_data_frame_keeps_its_columns(python):
    code = "import pandas\ndisplay('one', pandas.DataFrame({f'wide_{n}': [0] for n in range(20)}))"

    words = python.out(code, timeout_ms=60_000 * SLOW).split()

    assert words[0] == "'one'"
    assert [word for word in words if "wide" in word] == [f"wide_{n}" for n in range(20)]


def test_a_warning_is_shown_for_each_call_that_gives_it(python):
    for _ in range(2):
        assert "careful" in python.run("import warnings; warnings.warn('careful')").stderr


def test_a_projects_modules_and_venv_are_used(session, folder):
    subprocess.run(["/usr/bin/python3", "-mvenv", "--without-pip", folder / ".venv"], check=True)
    next(folder.glob(".venv/lib/*/site-packages")).joinpath("dependency.py").write_text("n = 1")
    (folder / "keyword.py").write_text("n = 2")
    python = session("python", workspace=str(folder))

    code = "import dependency, keyword, sys; dependency.n, keyword.n, input(), sys.argv[1:]"
    assert python.out(code, stdin="in", args=["a"]) == "(1, 2, 'in', ['a'])\n"
    python.times_out("while True: pass")
    assert python.out("sys.prefix.endswith('.venv')") == "True\n"


def test_a_module_that_a_later_call_brings_is_found(python):
    python.fails("import later")

    assert python.out("import later; later.n", files={"later.py": encode(b"n = 1")}) == "1\n"


STARTS = ["fork", "spawn", "forkserver"]


@pytest.mark.parametrize("method", [None, *STARTS])
def test_a_worker_does_not_run_the_call_again(python, method):
    code = f"""import multiprocessing as m, math
print("x")
with m.get_context({method!r}).Pool(2) as pool: print(pool.map(math.sqrt, [1, 4]))"""

    assert python.out(code) == "x\n[1.0, 2.0]\n"


@pytest.mark.parametrize("method", STARTS)
def test_a_worker_prints_for_the_call_that_started_it(python, method):
    python.out(f"import multiprocessing as m, os; m.set_start_method({method!r})")
    code = "p = m.Process(target=os.system, args=['echo $WORD']); p.start(); p.join()"

    for word in "one", "two", "three":
        assert python.out(code, env={"WORD": word}) == f"{word}\n"


@pytest.mark.parametrize("method", STARTS)
def test_a_call_that_is_written_as_a_script_can_pool_its_own_definitions(python, method):
    code = f"""import dataclasses, multiprocessing
@dataclasses.dataclass
class Box:
    n: int
def grow(box):
    return Box(box.n + %d)
if __name__ == "__main__":
    with multiprocessing.get_context({method!r}).Pool(1) as pool:
        print(pool.map(grow, [Box(1)]))"""

    for step in 1, 2:
        assert python.out(code % step) == f"[Box(n={1 + step})]\n"


@pytest.mark.parametrize("method", STARTS[1:])
def test_a_fresh_worker_says_why_it_lacks_an_earlier_calls_function(python, method):
    python.out("import multiprocessing as m\ndef square(n):\n    return n * n")

    result = python.run(f"with m.get_context({method!r}).Pool(1) as pool: pool.map(square, [2])")

    assert result.exit_code == 1 and "square was defined in a session" in result.stderr


def test_a_process_pool_executor_has_what_earlier_calls_defined(python):
    python.out("import concurrent.futures as futures\nk = 3\ndef scale(n):\n    return k * n")

    assert python.out("futures.ProcessPoolExecutor(1).submit(scale, 2).result()") == "6\n"


def test_annotations_gather_from_call_to_call(python):
    python.out("import sys, typing\na: int = 1\nif a:\n    b: str\nelse:\n    c: str")
    python.out("def f():\n    local: int = 1\nclass A:\n    field: int")
    code = "d: 'float' = 2\ntyping.get_type_hints(sys.modules['__main__'])"

    assert python.out(code) == f"{dict(a=int, b=str, d=float)}\n"
    assert python.out("list(__annotations__), A.__annotations__['field']") == (
        "(['a', 'b', 'd'], <class 'int'>)\n"
    )
    code = "from __future__ import annotations\ne: print('evaluated')\n__annotations__['e']"
    assert python.out(code) == "\"print('evaluated')\"\n"


def test_pythonpath_holds_for_its_call(python):
    files = {f"src/{name}.py": encode(b"value = 42") for name in ("one", "two")}
    code = "import one, os, sys; one.value, sys.path[:2] == [os.getcwd(), os.path.abspath('src')]"

    assert python.out(code, files=files, env={"PYTHONPATH": "src"}) == "(42, True)\n"
    assert "ModuleNotFoundError" in python.fails("import two").stderr
    assert python.out("import two; two.value", env={"PYTHONPATH": "/none:src"}) == "42\n"
