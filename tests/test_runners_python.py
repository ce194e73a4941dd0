"""A Python snippet cannot tell its runner from the plain interpreter."""

import gzip

import pytest
from bare import assert_as_bare
from harness import encode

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
    "doctest": "'''\n>>> 1 + 1\n3\n'''\nimport doctest; doctest.testmod()",
    "argparse": "import argparse; argparse.ArgumentParser().parse_args(['-x'])",
    "logging": "import logging; logging.warning('careful')",
    "end-of-input": "input('name? ')",
}  # fmt: skip

# A runner that has modules loaded before the job, as a template's has.
WARM = """
[language warm]
extends = python
extensions = py
start = runner
command = /usr/bin/python3 -c "import sys; sys.path[0] = '/snip/lib/python'; \
import snip_runner, json, logging, threading, numpy.random; snip_runner.serve()"
"""


@pytest.mark.parametrize("name", SNIPPETS)
def test_a_snippet_runs_as_in_the_plain_interpreter(daemon, name):
    assert_as_bare(daemon, "python", SNIPPETS[name])


def test_a_snippet_runs_the_same_where_modules_were_loaded_first(start):
    daemon = start(WARM)
    for name in "atexit-after-threads", "del-cycle", "del-held-by-a-module", "logging", "chained":
        warm, fresh = daemon.run("warm", SNIPPETS[name]), daemon.python(SNIPPETS[name])

        assert (warm.stdout, warm.stderr) == (fresh.stdout, fresh.stderr)
        assert warm.exit_code == fresh.exit_code


def test_a_local_module_shadows_one_that_was_loaded_first(start):
    daemon = start(WARM)
    code = "import sys; was = 'json' in sys.modules; import json; print(was, json.__file__[:5])"

    assert daemon.run("warm", code, files={"json.txt": ""}).stdout == "True /usr/\n"
    assert daemon.run("warm", code, files={"json.py": ""}).stdout == "False /snip\n"
    assert daemon.run("warm", code, files={"json/__init__.py": ""}).stdout == "False /snip\n"
    assert daemon.run("warm", code, env={"ANY": "1"}).stdout == "False /usr/\n"


@pytest.mark.parametrize("holder", ["kept", "os.kept", "helper.kept"])
@pytest.mark.parametrize("ending", ["", "1 / 0", "exit(2)"])
def test_unclosed_files_are_flushed(daemon, holder, ending):
    code = f"""
import gzip, helper, os
def keeps_the_globals_in_a_cycle(): pass
{holder} = open("a", "w"), gzip.open("b", "wb")
{holder}[0].write("text"), {holder}[1].write(b"packed")
{ending}"""

    result = daemon.python(code, files={"helper.py": encode(b"")}, fetch=["a", "b"])

    assert (result.files["a"], gzip.decompress(result.files["b"])) == (b"text", b"packed")
