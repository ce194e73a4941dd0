"""`recover`, `checkpoint` and `restore` in a Python session, and a session that grows."""

import contextlib
import sqlite3

import pytest
from harness import AMPLE_MS, SLOW, encode
from session_support import Session

CRASH = "import os; os.kill(os.getpid(), 11)"
HOG = "hog = [b'x' * (1 << 20) for _ in range(400)]"
TREE = """
import os, stat
def tree():
    found = {}
    for root in '/snip/files', '/snip/home', '/tmp', '/var/tmp', '/dev/shm', '/mnt':
        for folder, folders, files in os.walk(root):
            for path in (os.path.join(folder, name) for name in folders + files):
                s = os.lstat(path)
                found[path] = [s.st_mode, s.st_nlink, s.st_mtime_ns]
                if stat.S_ISLNK(s.st_mode):
                    found[path].append(os.readlink(path))
                elif stat.S_ISREG(s.st_mode) and s.st_mode & 0o400:
                    found[path].append(open(path, 'rb').read())
    return found
def put(path, data):
    with open(path, 'wb') as file:
        file.write(data)
"""


def undone(python, code, **fields):
    result = python.ask(code, recover=True, **fields)
    assert result.session_state == "rolled_back", result
    python.state = "kept"
    return result


def said(result):
    """What the message tells beyond the call's end."""
    return result.get("message", "").rpartition("as it was before this call")[2]


def listed(python):
    sessions = python.daemon.ask(op="session_list").sessions
    return next(each for each in sessions if each["name"] == python.name)


@pytest.fixture(params=["recover", "restore"])
def go_back(request):
    """`go_back(session, code)` runs the code and undoes it. It gives what was said of that."""

    def by_crashing(python, code):
        result = undone(python, f"{code}\n{CRASH}")
        assert result.exit_code == 139, result
        return said(result)

    def by_restoring(python, code):
        python.out("", checkpoint="before")
        python.out(code)
        result = python.run("", restore="before")
        assert result.status == "ok", result
        return said(result)

    return by_crashing if request.param == "recover" else by_restoring


@pytest.mark.guest
@pytest.mark.parametrize(
    "code, status, exit_code",
    [
        (HOG, "memory_limit", 137),
        ("open('/tmp/fill', 'wb').writelines([b'x' * 65536] * 3200)", "memory_limit", 137),
        (f"if not os.fork():\n    {HOG}\n    os._exit(0)\ntime.sleep(600)", "memory_limit", 137),
        (CRASH, "signal", 139),
        ("os._exit(3)", "error", 3),
        ("os.execv('/bin/true', ['true'])", "ok", 0),
        ("os.killpg(0, 9)", "signal", 137),
    ],
    ids=["memory", "files", "child", "crash", "exit", "exec", "group"],
)
def test_a_call_that_would_lose_the_session_is_undone(session, code, status, exit_code):
    python = session("python", memory_mb=128)
    python.out("import os, sys, time; x = [1]; table = b't' * (50 << 20)")
    python.out("print('old', file=open('a', 'w'))")
    harm = "x.append(2); import colorsys; open('a', 'w'); open('b', 'w'); print('so far')"

    for _ in range(2):
        result = undone(python, f"{harm}\n{code}")

        assert (result.status, result.exit_code, result.stdout) == (status, exit_code, "so far\n")
        assert "as it was before this call" in result.message
        state = "x, len(table) >> 20, 'colorsys' in sys.modules, os.listdir(), open('a').read()"
        assert python.out(state) == "([1], 50, False, ['a'], 'old\\n')\n"
    assert python.ask(code).session_state == "lost"


def test_a_call_that_cannot_be_interrupted_is_undone_and_one_that_can_is_kept(start):
    python = Session(start(f"[defaults]\ninterrupt_timeout = {700 * SLOW}ms"), "python")
    python.out("import signal, time; x = 1")
    deaf = "x = 2; signal.signal(signal.SIGINT, signal.SIG_IGN); time.sleep(600)"

    assert undone(python, deaf, timeout_ms=AMPLE_MS).status == "timeout"
    assert python.out("x") == "1\n"
    result = python.run("x = 3; time.sleep(600)", recover=True, timeout_ms=AMPLE_MS)
    assert result.status == "timeout" and python.out("x") == "3\n"


def test_a_first_call_can_be_undone(session):
    python = session("python")

    assert undone(python, f"x = 1\n{CRASH}").status == "signal"
    assert python.out("'x' in dir()") == "False\n"


def test_a_session_that_never_goes_back_does_not_see_its_copies(session):
    python = session("python")
    python.out(
        "import fcntl, os, signal, socket, subprocess, threading\n"
        "seen, pid, done = [], os.getpid(), threading.Event()\n"
        "os.register_at_fork(before=lambda: seen.append('fork'))\n"
        "signal.signal(signal.SIGCHLD, lambda *_: seen.append('child'))\n"
        "thread = threading.Thread(target=done.wait); thread.start()\n"
        "server = socket.create_server(('127.0.0.1', 0)); address = server.getsockname()\n"
        "reader, writer = os.pipe(); lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX)"
    )
    python.out("", checkpoint="a", recover=True)

    assert "ChildProcessError" in python.fails("os.wait()", recover=True).stderr
    code = (
        "server.close(); socket.create_server(address).close(); os.close(writer); lock.close()\n"
        "fcntl.flock(open('lock'), fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
        "seen, pid == os.getpid(), thread.is_alive(), os.read(reader, 1)"
    )
    assert python.out(code, recover=True) == "([], True, True, b'')\n"
    python.fails("x = 1; 1 / 0", recover=True)
    assert python.out("x, input()", stdin="hi\n", recover=True) == "(1, 'hi')\n"


@pytest.mark.guest
def test_checkpoints_are_returned_to_in_any_order_and_any_number_of_times(session):
    python = session("python")
    for name in "abc":
        python.out(f"x = [{name!r}]; print(*x, file=open('f', 'a'), end='')", checkpoint=name)

    for name, text in ("a", "a"), ("c", "abc"), ("b", "ab"), ("a", "a"), ("a", "a"), ("c", "abc"):
        code = "print(*x, open('f').read()); x.append(0); open('f', 'w');"
        assert python.out(code, restore=name) == f"{name} {text}\n"
    python.out("x.append('again')", restore="b", checkpoint="b")
    assert python.out("x", restore="b") == "['b', 'again']\n"
    assert listed(python)["checkpoints"] == ["a", "b", "c"]


def test_a_call_that_restores_brings_its_own_input_and_files(session):
    python = session("python")
    python.out("import os, sys", checkpoint="a", files={"f": encode(b"1")}, env={"OLD": "1"})
    files = {"f": encode(b"2"), "d/e": encode(b"3"), "/tmp/t": encode(b"4")}
    code = (
        "print(input(), sys.argv[1:], os.getenv('OLD'), os.getenv('NEW'), "
        "*(open(name).read() for name in ('f', 'd/e', '/tmp/t')))"
    )

    output = python.out(code, restore="a", files=files, stdin="in", args=["x"], env={"NEW": "2"})
    assert output == "in ['x'] None 2 2 3 4\n"
    assert python.out("os.listdir(), open('f').read()", restore="a") == "(['f'], '1')\n"


def test_undoing_a_call_undoes_its_restore_too(session):
    python = session("python")
    python.out("x = 1; open('f', 'w').write('1');", checkpoint="a")
    python.out("x = 2; open('f', 'w').write('2');")

    assert undone(python, f"print(x)\n{CRASH}", restore="a", checkpoint="b").stdout == "1\n"
    assert python.out("x, open('f').read()") == "(2, '2')\n"
    assert python.out("x", restore="a") == "1\n" and listed(python)["checkpoints"] == ["a"]


def test_only_a_call_that_ends_ok_is_saved(session):
    python = session("python")
    python.out("import time; x = 1", checkpoint="a")
    swallow = "try:\n    time.sleep(600)\nexcept KeyboardInterrupt:\n    pass"

    assert "'a' was not saved" in python.fails("x = 2; 1 / 0", checkpoint="a").message
    assert python.run(swallow, checkpoint="a", timeout_ms=AMPLE_MS).status == "timeout"
    assert python.out("x", restore="a") == "1\n"


def test_policy_bounds_checkpoints_and_an_unknown_one_is_refused(start):
    python = Session(start("[defaults]\nmax_checkpoints = 2"), "python")
    python.out("x = 1", checkpoint="a")
    python.out("x = 2", checkpoint="b")

    assert "again: a, b" in python.ask("x = 3", checkpoint="c").error.message
    assert "it has: a, b" in python.ask("x = 3", restore="c").error.message
    assert python.out("x", checkpoint="a") == "2\n"


@pytest.mark.guest
def test_what_a_checkpoint_holds_counts_and_outlives_a_hog(session):
    python = session("python", memory_mb=128)
    python.out("table = b't' * (70 << 20)", checkpoint="a")
    python.out("del table")

    assert listed(python)["memory_bytes"] > 70 << 20
    assert undone(python, "other = b'o' * (70 << 20)").status == "memory_limit"
    assert python.out("len(table) >> 20", restore="a") == "70\n"
    python.out("del table", checkpoint="a")
    python.out("")
    python.out("other = b'o' * (70 << 20)")


def test_a_checkpoint_whose_process_was_killed_is_reported_and_the_code_does_not_run(session):
    python = session("python")
    python.out("x = 1", checkpoint="a")
    python.out(
        "import os, select\n"
        "for pid in set(map(int, filter(str.isdigit, os.listdir('/proc')))) - {1, os.getpid()}:\n"
        "    os.kill(pid, 9)\n"
        "    while os.path.exists(f'/proc/{pid}'): select.select([], [], [], 0.01)"
    )

    assert "'a' is gone" in python.fails("x = 2", restore="a").message
    assert python.out("x") == "1\n" and listed(python)["checkpoints"] == []


def test_other_languages_say_that_they_cannot_go_back(daemon, session):
    languages = daemon.ask(op="info").languages
    shell = session("shell")

    assert [each["name"] for each in languages if each["checkpoints"]] == ["python"]
    for field in "checkpoint", "restore":
        assert "cannot go back" in shell.ask("", **{field: "a"}).error.message
        assert "needs a session" in daemon.python("", **{field: "a"}).error.message
    assert shell.out("echo hi", recover=True) == "hi\n"
    assert shell.ask("kill -9 $$", recover=True).session_state == "lost"


def test_a_draft_refuses_to_go_back(session, folder):
    for fields in {"recover": True}, {"checkpoint": "a"}:
        error = session("python", tier="draft", workspace=str(folder)).ask("", **fields).error
        assert "draft's files cannot go back" in error.message


def test_every_kind_of_scratch_file_goes_back(session, go_back):
    python = session("python")
    python.out(
        TREE + "os.makedirs('d/e'); os.mkdir('gone'); os.mkdir('shut'); put('shut/f', b's')\n"
        "for path in 'a', 'b', 'd/e/f', 'é\\udcff', '/tmp/t', '/dev/shm/s', '/snip/home/h', 'ro':\n"
        "    put(path, os.urandom(300_000))\n"
        "os.link('a', 'twin'); os.symlink('a', 'link'); os.mkfifo('fifo'); put('empty', b'')\n"
        "put('sparse', b'x'); os.truncate('sparse', 3 << 20); put('zeros', bytes(600_000))\n"
        "os.chmod('ro', 0o400); os.chmod('shut', 0o500); os.utime('b', (1, 1)); before = tree()"
    )
    harm = (
        "import shutil; shutil.rmtree('d'); put('d', b'file'); os.rmdir('gone')\n"
        "put('/mnt/n', b''); put('empty', b'e')\n"
        "os.rename('b', 'c'); os.rename('a', 'b'); put('twin', b'new'); os.remove('é\\udcff')\n"
        "os.remove('link'); os.symlink('/tmp', 'link'); os.remove('fifo'); os.mkdir('fifo')\n"
        "put('zeros', b'1' * 600_000); put('sparse', b''); os.remove('/tmp/t')\n"
        "os.chmod('ro', 0o600); put('ro', b''); os.chmod('ro', 0); os.chmod('shut', 0)\n"
        "os.makedirs('new/deep'); os.chmod('new', 0); put('/dev/shm/s', b''); os.chdir('/tmp')"
    )

    assert go_back(python, harm) == ""
    assert python.out("tree() == before, os.getcwd()") == "(True, '/snip/files')\n"


def test_open_files_go_back_with_their_offsets(session, go_back):
    python = session("python")
    python.out(
        "import mmap, tempfile\n"
        "log = open('log', 'w+b', 0); log.write(b'one ')\n"
        "nameless = tempfile.TemporaryFile(buffering=0)\n"
        "nameless.write(b'abcd'); nameless.seek(1)\n"
        "with open('m', 'w+b', 0) as f: f.write(b'1234'); mapped = mmap.mmap(f.fileno(), 0)"
    )

    assert go_back(python, "log.write(b'two '); nameless.write(b'XY'); mapped[:2] = b'!!'") == ""
    code = "log.write(b'three'); open('log').read(), nameless.read(), mapped[:]"
    assert python.out(code) == "('one three', b'bcd', b'1234')\n"


def test_a_change_that_leaves_no_time_stamp_is_not_missed(session):
    python = session("python")
    python.out("import mmap, os; open('f', 'wb').write(b'a' * (2 << 20));", recover=True)
    python.out("", recover=True)
    change = "with open('f', 'r+b') as f, mmap.mmap(f.fileno(), 0) as m: m[0] = m[0] + 1"

    for letter in "bcd":
        python.out(change, recover=True)
        undone(python, f"os.remove('f')\n{CRASH}")
        python.out("", recover=True)
        assert python.out("open('f').read(1)", recover=True) == f"'{letter}'\n"


def test_only_changed_files_are_read_again(session):
    python = session("python")
    python.out(
        "import os\n"
        "def read(): return int(open('/proc/self/io').read().split()[1]) >> 20\n"
        "for name in 'abcd': open(name, 'wb').write(os.urandom(4 << 20))"
    )

    assert python.out("at = read(); open('a', 'ab').write(b'x'); at >= 0", recover=True)
    assert python.out("read() - at in (4, 5)", recover=True) == "True\n"
    python.out("at = read()", recover=True)
    assert python.out("read() - at < 2", recover=True) == "True\n"


def test_a_file_that_there_is_no_memory_to_copy_is_named(session):
    python = session("python", memory_mb=128)
    python.out("import os; x = 1; open('big', 'wb').writelines([b'x' * 65536] * 1200)")

    assert said(undone(python, CRASH)) == ""
    assert "copy of '/snip/files/big'" in python.fails("", checkpoint="a").message
    emptied = undone(python, f"open('big', 'w')\n{CRASH}")
    assert "'/snip/files/big' did not go back" in emptied.message
    assert python.out("x") == "1\n"


@pytest.mark.large
def test_numpy_pandas_and_matplotlib_work_afterwards(start, go_back):
    python = Session(start("[defaults]\ncpus = 2"), "python")
    python.out(
        "import numpy, pandas, matplotlib.pyplot as plt\n"
        "m = numpy.ones((300, 300)); (m @ m).sum(); numpy.random.seed(1)\n"
        "df = pandas.DataFrame({'k': list('aab'), 'v': [1, 2, 3]}); df.plot();"
    )

    assert go_back(python, "m *= 2; m @ m; df.loc[0, 'v'] = 9; numpy.random.rand()") == ""
    result = python.run(
        "df.plot(); print((m @ m).sum(), df.groupby('k').v.sum().tolist(), numpy.random.rand())"
    )
    assert result.stdout.startswith("27000000.0 [3, 3] 0.417022") and len(result.images) == 1


@pytest.mark.parametrize("mode", ["delete", "wal"])
@pytest.mark.parametrize("pending", [False, True])
@pytest.mark.sampled(6)
def test_sqlite_works_afterwards(session, go_back, mode, pending):
    python = session("python")
    python.out(
        "import sqlite3; dbs = [sqlite3.connect(name) for name in ('a.db', ':memory:')]\n"
        "for db in dbs:\n"
        f"    db.executescript('pragma journal_mode = {mode}; create table t (x)')\n"
        f"    db.execute('insert into t values (1)'); {pending} or db.commit()"
    )
    add = "for db in dbs: db.execute('insert into t values (%d)'); db.commit()\n"

    go_back(python, add % 2)
    code = add % 3 + "[db.execute('from_t').fetchall() for db in (*dbs, sqlite3.connect('a.db'))]"
    assert python.out(code.replace("from_t", "select x from t")) == f"{[[(1,), (3,)]] * 3}\n"


def test_random_numbers_and_the_standard_librarys_pools_work_afterwards(session, go_back):
    python = session("python")
    python.out(
        "import asyncio, concurrent.futures as futures, multiprocessing, random, subprocess\n"
        "random.seed(1); threads = futures.ThreadPoolExecutor(1); threads.submit(int).result()\n"
        "pool = multiprocessing.Pool(1); child = subprocess.Popen(['sleep', '600'])\n"
        "await asyncio.to_thread(int);"
    )

    message = go_back(python, "random.random(); await asyncio.sleep(0)")
    assert "did not come back: threads, child processes, open pipes" in message
    code = (
        "with multiprocessing.Pool(1) as new: print(new.map(abs, [-1]), end=' ')\n"
        "random.random(), threads.submit(int).result(), await asyncio.to_thread(int), child.wait()"
    )
    assert python.out(code) == "[1] (0.13436424411240122, 0, 0, -9)\n"
    assert "Pool not running" in python.fails("pool.map(abs, [1])").stderr


def test_shared_memory_is_said_not_to_go_back(session, go_back):
    python = session("python")
    python.out("import mmap; shared = mmap.mmap(-1, 10)")

    assert "shared memory" in go_back(python, "shared[0] = 1")


@pytest.mark.parametrize("mode", ["delete", "wal"])
@pytest.mark.parametrize("pending", [False, True])
@pytest.mark.sampled(6)
def test_writes_to_a_real_workspace_stay_and_the_result_says_so(
    session, folder, go_back, mode, pending
):
    python = session("python", tier="workspace-write", workspace=str(folder))
    python.out(
        "import sqlite3; db = sqlite3.connect('a.db')\n"
        f"db.executescript('pragma journal_mode = {mode}; create table t (x)')\n"
        f"db.execute('insert into t values (0)'); {pending} or db.commit();"
    )
    add = "db.execute('insert into t values (%d)'); db.commit()"

    message = go_back(python, add % 1)
    assert f"workspace '{folder}' were not undone" in message
    assert ("close it, and open it again" in message) == pending
    if pending:
        assert "OperationalError" in python.fails(add % 9).stderr
        python.out("db.close(); db = sqlite3.connect('a.db')")
    python.out(add % 2)
    with contextlib.closing(sqlite3.connect(folder / "a.db")) as db:
        assert db.execute("select x from t").fetchall() == [(0,), (1,), (2,)]


def test_writes_to_a_real_database_stay_and_the_result_says_so(session, folder, go_back):
    (folder / "a.db").touch()
    python = session("python", tier="workspace-write", workspace=str(folder), database="./a.db")
    python.out("import os, sqlite3; db = sqlite3.connect(os.environ['SNIP_DATABASE'])")

    assert "database were not undone" in go_back(python, "db.execute('create table t (x)');")
    assert python.out("db.execute('select count(*) from t').fetchone()") == "(0,)\n"


def test_a_background_job_outlives_an_undone_call_but_that_calls_processes_do_not(session):
    python = session("python", background=True)
    python.out("import os, subprocess; job = subprocess.Popen(['sleep', '600'])")

    result = undone(python, f"print(subprocess.Popen(['sleep', '600']).pid)\n{CRASH}")
    assert "Background jobs still run" in result.message
    code = f"[os.path.exists(f'/proc/{{pid}}/cwd') for pid in (job.pid, {int(result.stdout)})]"
    assert python.out(code) == "[True, False]\n"
    assert python.out("job.poll(), job.terminate(), job.wait()") == "(None, None, 255)\n"


@pytest.mark.parametrize(
    "language, code",
    [
        pytest.param("python", "x = b'x' * (200 << 20)", marks=pytest.mark.guest),
        ("javascript", "x = Array.from({length: 200}, () => Array(1 << 17).fill(0.5)); undefined"),
        ("shell", "dd if=/dev/zero of=/dev/null bs=200M count=1 status=none"),
        ("typescript", "const x = Buffer.alloc(200 << 20, 1)"),
        ("sqlite", "create table t as select randomblob(1e6) from generate_series(1, 200);"),
    ],
)
def test_a_later_call_may_raise_the_memory(session, language, code):
    grown = session(language, memory_mb=128)
    grown.out("")

    grown.out("", memory_mb=400)
    grown.out(code)
    assert listed(grown)["memory_mb"] == 400


def test_duckdb_follows_a_raised_limit_and_otherwise_keeps_its_settings(session):
    duckdb = session("duckdb", memory_mb=200)
    limit = "select current_setting('memory_limit') as m"

    assert duckdb.out(limit) == "m\n120.0 MiB\n"
    assert duckdb.out(limit, memory_mb=500) == "m\n300.0 MiB\n"
    duckdb.out("set memory_limit = '100MiB'")
    assert duckdb.out(limit) == "m\n100.0 MiB\n"


def test_memory_is_raised_within_policy_and_advice_stays_below_the_ceiling(start):
    python = Session(start("[defaults]\nmemory = 64M\nmax_memory = 100M"), "python")
    python.out("x = 1")

    assert "100" in undone(python, HOG).message
    assert python.ask("", memory_mb=101).error.code
    assert "the most" in undone(python, HOG, memory_mb=100).message
    assert python.out("x") == "1\n"
