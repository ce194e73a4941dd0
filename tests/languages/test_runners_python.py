"""A Python snippet runs as in the plain interpreter, from each template and from none."""

import bz2
from types import SimpleNamespace

import pytest
from bare import assert_as_bare
from harness import Daemon, encode, wait_until

NOISY = "class Noisy:\n    def __del__(self):\n        print('freed')\n"
SNIPPETS = {
    "globals": "print(list(globals()), __name__, __file__, __spec__, type(__loader__), __doc__)",
    "path": "import sys; print(sys.path[1:], sys.orig_argv[1:], sys.exc_info(), sys.flags)",
    "traceback": "def f():\n    return {}['a'] + 1\nf()",
    "chained": "try:\n    1 / 0\nexcept Exception as e:\n    raise ValueError('b') from e",
    "printed-traceback": "import traceback\ntry:\n    1 / 0\nexcept:\n    traceback.print_exc()",
    "syntax-error": "print(1)\nx = (1,\ny = 2 3\n",
    "indentation-error": "if 1:\nprint(2)",
    "warning": "import warnings\nwarnings.warn('old', DeprecationWarning)\nprint(1 is 1)",
    "warning-for-the-caller": "import warnings; warnings.warn('old', stacklevel=2)",
    "source": "import inspect\ndef f():\n    pass\nprint(inspect.getsource(f))",
    "exit-number": "import sys; sys.exit(259)",
    "exit-negative": "exit(-1)",
    "exit-text": "raise SystemExit('gave up')",
    "interrupt": "import atexit; atexit.register(print, 'last')\nraise KeyboardInterrupt",
    "hook": "import sys; sys.excepthook = lambda *e: print(e[1], e[2].tb_lineno)\n1 / 0",
    "hook-exits": "import sys; sys.excepthook = lambda *e: sys.exit(9)\n1 / 0",
    "hook-fails": "import sys; sys.excepthook = lambda *e: [][0]\n1 / 0",
    "atexit-after-threads": """
import atexit, threading, time
atexit.register(print, "atexit")
threading.Thread(target=lambda: (time.sleep(0.05), print("thread"))).start()
raise SystemExit(4)
""",
    "daemon-thread": NOISY + """
import threading, time
threading.Thread(target=time.sleep, args=[99], daemon=True).start()
kept = Noisy()
""",
    "executor-left-open": """
import concurrent.futures, time
concurrent.futures.ThreadPoolExecutor().submit(lambda: (time.sleep(0.05), print("done")))
""",
    "del-global": NOISY + "kept = Noisy()",
    "del-cycle": NOISY + "kept = Noisy(); kept.me = kept",
    "del-after-error": NOISY + "def f(local):\n    1 / 0\nf(Noisy())",
    "del-after-exit": NOISY + "def f(local):\n    raise SystemExit(2)\nf(Noisy())",
    "del-held-by-a-module": NOISY + "import os; os.kept = Noisy()",
    "generator": "def g():\n  try: yield\n  finally: print('closed')\nkept = g(); next(kept)",
    "own-stdout": "import sys; sys.stdout = open(1, 'w', closefd=False); print('buffered')",
    "closed-stdout": "import sys; print('a'); sys.stdout.close()",
    "c-buffer": """
import ctypes
libc = ctypes.CDLL(None)
libc.fdopen.restype = ctypes.c_void_p
libc.fputs(b"from C", ctypes.c_void_p(libc.fdopen(1, b"w")))
""",
    "fork-falls-off-the-end": "import os\nif os.fork(): print(os.wait()[1])\nelse: exit(1)",
    "pickle": "import pickle\nclass A: pass\nprint(type(pickle.loads(pickle.dumps(A()))))",
    "doctest": "def f():\n    '>>> 1 + 1'\nimport doctest; doctest.testmod()",
    "argparse": "import argparse; argparse.ArgumentParser().parse_args(['-x'])",
    "logging": "import logging; logging.warning('careful')",
    "process-pools": """
import multiprocessing
def square(n):
    return n * n
if __name__ == "__main__":
    for method in "fork", "spawn":
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.map(square, [2, 3]))
""",
    "own-identity": """
import multiprocessing, os, signal, threading
main = threading.main_thread()
print(main is threading.current_thread(), main.native_id == os.getpid(), threading.active_count())
print(multiprocessing.current_process().pid == os.getpid(), sorted(os.listdir("/proc/self/fd")))
print([signal.getsignal(number) for number in range(1, 32)], signal.pthread_sigmask(0, []))
""",
    "streams": """
import sys
for s in sys.stdin, sys.stdout, sys.stderr:
    print(s.name, s.encoding, s.errors, s.seekable(), s.isatty())
""",
    "annotations": """
import sys, typing
a: int = 1
b: "str"
print(typing.get_type_hints(sys.modules[__name__]), sys.modules[__name__].__annotations__)
""",
    "fork-server": """
import multiprocessing, os
def square(n):
    return n * n
if __name__ == "__main__":
    print(multiprocessing.get_start_method(), flush=True)
    for method in None, "forkserver":
        with multiprocessing.get_context(method).Pool(1) as pool:
            print(pool.map(square, [2, 3]), pool.apply(os.getcwd), flush=True)
""",
    "heaps-grow-and-shrink": """
for _ in range(2):
    small, large = [str(n) for n in range(200000)], [bytes(900) + b"a" for _ in range(9000)]
    print(sum(map(len, small)), sum(map(sum, large[::100])))
    del small, large
""",
    "long-source": "#" * 200000 + "\nprint(1)",
    "seeded": "import random; random.seed(1); print(random.random())",
    "end-of-input": "input('name? ')",
}  # fmt: skip

# What picks each template, and a module that it has loaded.
TEMPLATES = {
    "common": ("sys", "json"),
    "numpy": ("numpy", "numpy.random"),
    "pandas": ("pandas", "pandas"),
    "matplotlib": ("matplotlib", "matplotlib.pyplot"),
}


@pytest.fixture(scope="module", params=[*TEMPLATES, "no-template"])
def python(request, daemon):
    """`prefix` sends a snippet to one template, and costs the plain interpreter nothing."""
    trigger, module = TEMPLATES.get(request.param, ("sys", None))
    prefix = f"if False:\n    import {trigger}\n"
    server = daemon if module else Daemon("[language python]\ntemplate =\n")
    probe = f"{prefix}import sys; print({module or 'json'!r} in sys.modules)"
    wait_until(lambda: server.python(probe).stdout == f"{bool(module)}\n", request.param)
    yield SimpleNamespace(
        daemon=server,
        prefix=prefix,
        module=module,
        run=lambda code, **fields: server.python(prefix + code, **fields),
    )
    if not module:
        server.stop()


@pytest.mark.sampled
@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_runs_as_in_the_plain_interpreter(python, name):
    assert_as_bare(python.daemon, "python", python.prefix + SNIPPETS[name])


@pytest.mark.parametrize("env", [{}, {"PYTHONHASHSEED": "7"}])
def test_arguments_and_variables_arrive(python, env):
    code = "import os, sys; print(sys.argv, os.getenv('PYTHONHASHSEED') and hash('a'))"

    assert_as_bare(python.daemon, "python", python.prefix + code, args=["a b", "-c"], env=env)


def test_a_runner_that_has_been_idle_shows_no_trace_of_its_rehearsal(python):
    code = """
import os, sys
print(list(globals()), sys.path[1:], sys.argv, hasattr(sys, "last_type"), sys.exc_info())
print([name for name in os.environ if "REHEARSAL" in name], os.system("env | grep REHEARSAL"))
"""
    # The next runner is parked while the plain interpreter has its turn.
    for _ in range(3):
        assert_as_bare(python.daemon, "python", python.prefix + code)


def test_each_run_has_random_streams_of_its_own(python):
    # A plain import would change the template.
    code = "import random; print(random.random(), __import__('numpy').random.random())"

    draws = [draw for _ in range(3) for draw in python.run(code).stdout.split()]

    assert len(set(draws)) == 6


def test_numpys_template_has_the_submodules_that_numpy_loads_late(daemon):
    names = [f"numpy.{name}" for name in ("fft", "linalg", "ma", "polynomial", "random")]
    code = f"import sys; print([name for name in {names} if name not in sys.modules])\nimport numpy"

    assert daemon.python(code).stdout == "[]\n"


@pytest.mark.parametrize("file", ["%s.py", "%s/__init__.py"])
def test_a_local_module_shadows_an_installed_one(python, file):
    name = (python.module or "json").partition(".")[0]

    result = python.run(f"import {name}; print({name}.__file__)", files={file % name: ""})

    assert result.stdout == f"/snip/files/{file % name}\n"


def test_a_data_file_shadows_nothing(python):
    name = (python.module or "json").partition(".")[0]
    files = {f"{name}.txt": "", f"{name}/data.txt": ""}

    result = python.run(f"import sys; print({name!r} in sys.modules)", files=files)

    assert result.stdout == f"{bool(python.module)}\n"


@pytest.mark.parametrize(
    "holder, ending", [("kept", ""), ("kept", "1 / 0"), ("sys.kept", ""), ("helper.a", "exit(2)")]
)
def test_unclosed_files_are_flushed(python, holder, ending):
    code = f"""
import bz2, helper, sys
def keeps_the_globals_in_a_cycle(): pass
{holder}, wrapper = open("a", "w"), bz2.open("b", "wb")
{holder}.write("text"), wrapper.write(b"packed")
{ending}"""

    result = python.run(code, files={"helper.py": encode(b"")}, fetch=["a", "b"])

    assert (result.files["a"], bz2.decompress(result.files["b"])) == (b"text", b"packed")
