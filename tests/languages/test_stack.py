"""As shipped, deep recursion fits the stack, wherever the interpreter came from."""

import pytest

DEEP = """import functools, sys, threading
sys.setrecursionlimit(10**6)
def depth(n):
    return n and depth(n - 1) + 1
# 3.12 and 3.13 count calls through C, and raise RecursionError whatever the stack.
if not (3, 12) <= sys.version_info < (3, 14):
    depth = functools.cache(depth)
def main():
    print(depth(100_000))
"""
calls = pytest.mark.parametrize(
    "call", ["main()", "thread = threading.Thread(target=main); thread.start(); thread.join()"]
)


@calls
def test_python_recurses_deep_from_a_template(daemon, call):
    assert daemon.python(DEEP + call).stdout == "100000\n"


@calls
def test_python_recurses_deep_in_a_fresh_runner(start, call):
    assert start("[language python]\ntemplate =\n").python(DEEP + call).stdout == "100000\n"


@calls
def test_python_recurses_deep_in_a_session(session, call):  # noqa: F811
    assert session("python").out(DEEP + call) == "100000\n"


def test_threads_do_not_pay_for_stack_that_they_leave_unused(daemon):
    code = """import threading
together = threading.Barrier(20, lambda: print('all'))
for _ in range(20):
    threading.Thread(target=together.wait).start()"""

    assert daemon.python(code, memory_mb=128).stdout == "all\n"


@pytest.mark.parametrize(
    "language, code, words",
    [
        ("python", "def f(): f()\nf()", "RecursionError"),
        ("ruby", "def f = [1].each { f }\nf", "SystemStackError"),
        ("javascript", "function f() { f() } f()", "RangeError"),
        ("typescript", "function f() { f(); f() } f()", "RangeError"),
        ("lua", "local function f() ('a'):gsub('a', f) end f()", "stack overflow"),
    ],
)
def test_endless_recursion_is_still_the_languages_own_error(daemon, language, code, words):
    result = daemon.run(language, code)

    assert result.status == "error" and words in result.stderr
