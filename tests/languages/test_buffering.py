"""With `buffered`, output is held back as the bare interpreter would hold it on a pipe."""

import pytest
from bare import outcome, run_bare

# Each writes past its buffer, so that the order of the output shows what was held back.
PYTHON = "import os; print('held'); os.write(1, b'direct ')"
CHILD = f'python3 -c "{PYTHON}"'
SNIPPETS = {
    "python": ("python", PYTHON),
    "python-layers": ("python", """import sys
print('text')
sys.stdout.buffer.write(b'buffer ')
sys.stdout.buffer.raw.write(b'raw ')
for s in sys.stdout, sys.stderr:
    print(s, s.buffer, s.buffer.raw, s.errors, s.line_buffering, s.write_through)
print(sys.stdout is sys.__stdout__)"""),
    "python-size": ("python", """import os
for n in range(40):
    print(str(n) * 300)
    os.write(1, b'|')"""),
    "python-lost": ("python", "import os; os.write(1, b'direct'); print('lost'); os._exit(0)"),
    "python-end": ("python", """import atexit, os
atexit.register(os.write, 1, b'after')
atexit.register(print, 'last')
print('held')
1 / 0"""),
    "python-fork": ("python", "import os; print('twice'); os.fork() and os.wait()"),
    "python-rewrapped": ("python", """import io, sys
sys.stdout = io.TextIOWrapper(sys.stdout.detach(), 'utf-8')
print('kept')"""),
    "python-dropped": ("python", """import os, sys
print('held')
sys.stdout = sys.__stdout__ = None
os.write(1, b'direct ')"""),
    "python-c": ("python", """import ctypes, os
ctypes.CDLL(None).puts(b'held')
os.write(1, b'direct ')"""),
    "python-numpy": ("python", f"import numpy; {PYTHON}"),
    "python-child": ("python", f"import os; os.system({CHILD!r})"),
    "ruby": ("ruby", "p $stdout.sync; puts 'held'; IO.new(1, autoclose: false).syswrite('direct')"),
    "ruby-plain": ("ruby", "p $stdout.sync\n__END__\n"),
    "ruby-child": ("ruby", f"system(%q[{CHILD}])"),
    "lua": ("lua", "io.write('held') io.open('/dev/stdout', 'w'):write('direct '):close()"),
    "lua-child": ("lua", f"os.execute([[{CHILD}]])"),
    "shell-child": ("shell", CHILD),
    **{
        f"{language}-child": (
            language, f"require('child_process').execSync(`{CHILD}`, {{stdio: 'inherit'}})"
        )
        for language in ("javascript", "typescript")
    },
}  # fmt: skip


def assert_buffered_as_bare(daemon, language, code, **fields):
    result = daemon.run(language, code, buffered=True, **fields)

    assert outcome(result) == run_bare(language, code, **fields)
    assert result.stdout


@pytest.mark.parametrize("name", SNIPPETS)
def test_buffered_output_is_the_bare_interpreters(daemon, name):
    assert_buffered_as_bare(daemon, *SNIPPETS[name])


@pytest.mark.parametrize("name", ["python-layers", "ruby", "lua", "javascript-child"])
def test_it_is_after_a_restart_too(daemon, name):
    assert_buffered_as_bare(daemon, *SNIPPETS[name], env={"MALLOC_ARENA_MAX": "1"})


def test_it_is_for_a_stream_that_a_warm_module_holds(start, folder):
    (folder / "holder.py").write_text("import sys\nsay = sys.stdout.write\n")
    daemon = start(
        f"[language python]\nmounts += {folder}:/opt/site\nenv += PYTHONPATH=/opt/site\n"
        "[preload common]\nmodules += holder"
    )
    code = f"import sys; sys.modules['holder'].say('first '); {PYTHON}; sys.stdout.buffer.raw"
    result = daemon.python(code, buffered=True)

    assert (result.status, result.stdout) == ("ok", "direct first held\n")


def test_it_is_without_a_template_too(start):
    daemon = start("[language python]\ntemplate =\n[language ruby]\ntemplate =\n")

    for name in "python-layers", "python-c", "ruby":
        assert_buffered_as_bare(daemon, *SNIPPETS[name])


@pytest.mark.parametrize("name", ["python", "shell-child", "ruby-child", "typescript-child"])
def test_the_requests_own_variable_wins(daemon, name):
    assert_buffered_as_bare(daemon, *SNIPPETS[name], env={"PYTHONUNBUFFERED": "1"})


@pytest.mark.parametrize("name", ["python", "python-c", "ruby", "lua", "shell-child"])
def test_output_is_not_held_back_unasked(daemon, name):
    printed = daemon.run(*SNIPPETS[name]).stdout

    assert printed.index("held") < printed.index("direct")


def test_sql_gives_the_same_rows(daemon):
    code = "select value from generate_series(1, 5000);"

    assert daemon.run("sql", code, buffered=True).stdout.split()[1:] == [
        str(n) for n in range(1, 5001)
    ]


@pytest.mark.parametrize("name", ["python", "python-child", "shell-child", "javascript-child"])
def test_a_session_buffers_for_that_call(session, name):  # noqa: F811
    language, code = SNIPPETS[name]
    calls = session(language)

    for buffered in True, False, True, False:
        printed = calls.out(code, buffered=buffered)
        assert printed.startswith("direct " if buffered else "held\ndirect ") and "held" in printed


def test_a_session_keeps_the_streams_that_earlier_calls_hold(session):  # noqa: F811
    python = session("python")
    python.out("import sys; write = sys.stdout.write")

    code = "out = sys.stdout.buffer; write('c'); out.write(b'b'); _ = out.raw.write(b'a')"
    assert python.out(code, buffered=True) == "abc"
    assert python.out("out.write(b'a'); write('b'); print('c')") == "abc\n"
    assert python.out("print('held'); sys.stdout = None", buffered=True) == "held\n"


def test_an_earlier_calls_thread_shares_the_buffer(session):  # noqa: F811
    python = session("python")
    python.out("""import sys, threading
go = threading.Event()
def late():
    go.wait()
    print('late', flush=True)
    sys.stdout.buffer.write(b'late')
thread = threading.Thread(target=late)
thread.start()""")

    code = "print(1); go.set(); thread.join(); print(2)"
    assert python.out(code, buffered=True) == "1\nlate\nlate2\n"
