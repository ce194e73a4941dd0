"""Work goes on between the calls of a background session, and an interrupt spares it."""

import pytest
from harness import AMPLE_MS, wait_until
from session_support import Session, let_job_print

WAIT = "until [ -e go ]; do sleep .01; done"
SCRIPT = f"{WAIT}; echo out; echo err >&2; : >done"
PYTHON = (
    "import asyncio, os, sys, threading, time\n{} job():\n"
    "    while not os.path.exists('go'): {}(.01)\n"
    "    print('out'); print('err', file=sys.stderr); open('done', 'w').close()\n"
)
JS_TIMER = (
    "const fs = require('fs'), timer = setInterval(() => { if (!fs.existsSync('go')) return;"
    "console.log('out'); console.error('err'); clearInterval(timer);"
    "fs.writeFileSync('done', '') }, 10)"
)
JS_CHILD = f"void require('child_process').spawn('sh', ['-c', '{SCRIPT}'], {{stdio: 'inherit'}})"
# Each leaves a job that waits for the file `go`, prints to both streams and makes the file `done`.
JOBS = {
    "python-thread": PYTHON.format("def", "time.sleep") + "threading.Thread(target=job).start()",
    "python-task": PYTHON.format("async def", "await asyncio.sleep")
    + "task = asyncio.create_task(job())",
    "python-child": f"import subprocess; job = subprocess.Popen('{SCRIPT}', shell=True)",
    "python-magic": f"!sh -c '{SCRIPT}' &",
    "javascript-timer": JS_TIMER,
    "javascript-child": JS_CHILD,
    "typescript-timer": JS_TIMER,
    "typescript-child": JS_CHILD,
    "shell-job": f"{{ {SCRIPT}; }} &",
    # It undoes the shell's ignoring of SIGINT, as node does.
    "shell-server": f"env --default-signal=INT sh -c '{SCRIPT}' &",
    "sqlite-job": f".shell ({SCRIPT}) &",
}
JS_BLOCK = "require('child_process').spawnSync('sh', ['-c', '{}'])"
FOREGROUND = {
    "python": "import os; os.system('{}')",
    "javascript": JS_BLOCK,
    "typescript": JS_BLOCK,
    "shell": "sh -c '{}'",
    "sqlite": ".shell {}",
}
LANGUAGES = [*FOREGROUND, "duckdb"]


@pytest.fixture
def background(session, folder):
    def make(language):
        return session(language, background=True, tier="workspace-write", workspace=str(folder))

    return make


@pytest.mark.parametrize("name", JOBS)
def test_a_job_outlives_a_timeout_and_prints_between_calls(background, folder, name):
    language = name.partition("-")[0]
    calls = background(language)
    assert calls.out(JOBS[name]) == ""

    calls.times_out(FOREGROUND[language].format("sleep 999 | cat"))
    let_job_print(folder)

    result = calls.run("")
    assert (result.stdout, result.stderr) == ("", "")
    assert result.earlier == {"stdout": "out\n", "stderr": "err\n"}
    assert "earlier" not in calls.run("")


@pytest.mark.parametrize("language", FOREGROUND)
def test_a_cancel_ends_the_whole_foreground_and_no_job(daemon, background, folder, language):
    calls = background(language)
    calls.out(JOBS[next(name for name in JOBS if name.startswith(language))])
    code = FOREGROUND[language].format("sleep 999 | flock held tee started")

    with daemon.connect() as link:
        link.send(id=1, language=language, session=calls.name, code=code)
        wait_until((folder / "started").exists, "the call to start")
        result = link.ask(id=1, op="cancel")

    assert (result.status, result.session_state) == ("cancelled", "kept")
    let_job_print(folder)
    calls.out(FOREGROUND[language].format("flock held true"))


@pytest.mark.parametrize("language", LANGUAGES)
def test_an_interrupt_at_any_moment_spares_a_background_session(background, language):
    calls = background(language)
    brief = FOREGROUND.get(language, "SELECT sum(range) FROM range(500000)").format("true")
    calls.out("")

    for attempt in range(10):
        assert calls.run(brief, timeout_ms=1 + attempt % 5).status in ("ok", "timeout", "error")
        assert calls.run(brief).status == "ok"


@pytest.mark.parametrize(
    "endless",
    [
        "while :; do sleep 999; done",
        "true & x=$(sleep 999)",
        "f() { sleep 999 | cat; }; f | cat",
        "set -m; sleep 999",
        "while read -r line; do :; done < <(yes)",
        "wait",
    ],
)
def test_a_shell_job_outlives_the_timeout_of_its_own_call(background, folder, endless):
    shell = background("shell")

    result = shell.run(JOBS["shell-server"] + f"\n{endless}", timeout_ms=AMPLE_MS)

    assert result.status == "timeout"
    let_job_print(folder)


@pytest.mark.parametrize(
    "language, awaited",
    [
        ("python", "subprocess.Popen('{}', shell=True).wait()"),
        ("python", "subprocess.Popen('{}', shell=True, stdout=-1).communicate()"),
        ("python", "subprocess.run('{}', shell=True)"),
        ("javascript", "require('child_process').exec('{}', () => 0)"),
        ("typescript", "require('child_process').exec('{}', () => 0)"),
    ],
)
def test_a_child_outlives_its_own_calls_timeout_unless_the_call_waits_for_it(
    background, folder, language, awaited
):
    calls = background(language)
    calls.out("")
    code = JOBS[f"{language}-child"] + "\n" + awaited.format("flock held sleep 999 | cat")

    assert calls.run(code, timeout_ms=AMPLE_MS).status == "timeout"

    let_job_print(folder)
    calls.out(FOREGROUND[language].format("flock held true"))


@pytest.mark.guest
def test_only_a_background_session_runs_between_calls_and_only_within_its_caps(start, folder):
    daemon = start()
    fields = {"tier": "workspace-write", "workspace": str(folder), "memory_mb": 32}
    frozen = Session(daemon, "shell", **fields)
    busy = Session(daemon, "shell", background=True, **fields)
    hog = "dd if=/dev/zero of=/dev/null bs=200M count=1 status=none"
    frozen.out(f"{{ {WAIT}; : >thawed; }} &")
    busy.out(f"{{ {WAIT}; {hog}; echo $?; : >done; }} &")

    let_job_print(folder)

    assert busy.run("").earlier["stdout"] == "137\n"
    assert not (folder / "thawed").exists()
    assert frozen.out("wait; ls thawed") == "thawed\n"


def test_an_interpreter_that_dies_between_calls_never_passes_for_intact(background, folder):
    python = background("python")
    python.out(
        "import os, subprocess, time\n"
        f"job = subprocess.Popen('{WAIT}; kill -9 $PPID; : >done', shell=True)",
        checkpoint="a",
    )

    def is_dead():
        """The job may be killed with its sandbox before it can say so."""
        states = {s["name"]: s["state"] for s in python.daemon.ask(op="session_list").sessions}
        return (folder / "done").exists() or states[python.name] == "lost"

    (folder / "go").touch()
    wait_until(is_dead, "the interpreter to die")

    result = python.ask("print(1)", recover=True)

    assert (result.session_state, result.stdout) == ("lost", "")


def test_policy_says_which_tiers_have_background_sessions(start):
    daemon = start("[tier read-only]\nbackground = no\n")
    offered = {tier["name"]: tier["background"] for tier in daemon.ask(op="info").tiers}

    refusal = daemon.shell("", session="s", background=True).error

    assert refusal.code == "forbidden" and "no background sessions" in refusal.message
    assert (offered["read-only"], offered["workspace-write"]) == (False, True)
    assert daemon.shell("", session="s", background=True, tier="workspace-write").status == "ok"


# Each runs one command after another until `go` exists, and makes `done` if none of them failed.
JS_STEPS = (
    "const fs = require('fs'), step = () => require('child_process').spawn('sleep', ['.05'])"
    ".on('exit', (code) => code === 0 && (fs.existsSync('go') ? fs.writeFileSync('done', '') :"
    "step())); void setTimeout(step, 50)"
)
PYTHON_STEPS = (
    "import asyncio, os, subprocess, threading\n{} job():\n    while not os.path.exists('go'):\n"
    "        assert not {}\n    open('done', 'w').close()\n"
)


@pytest.mark.parametrize(
    "language, job, endless",
    [
        ("python", PYTHON_STEPS.format("def", "subprocess.call(['sleep', '.05'])")
         + "threading.Thread(target=job).start()", "while True: pass"),
        ("python", PYTHON_STEPS.format(
            "async def", "await (await asyncio.create_subprocess_exec('sleep', '.05')).wait()")
         + "task = asyncio.create_task(job())", "await asyncio.sleep(999)"),
        ("typescript", "const fs = require('fs'); void setInterval(() => "
         "fs.existsSync('go') && fs.writeFileSync('done', ''), 5)", "for (;;);"),
        ("javascript", JS_STEPS, "await new Promise(() => {})"),
        ("typescript", JS_STEPS, "await new Promise(() => {})"),
    ],
    ids=["thread", "task", "stuck", "javascript", "typescript"],
)  # fmt: skip
def test_what_a_job_starts_during_a_call_is_spared_too(background, folder, language, job, endless):
    calls = background(language)
    calls.out(job)

    calls.times_out(endless)

    let_job_print(folder)


@pytest.mark.parametrize(
    "language, job",
    [
        ("python", "import asyncio, os\nloop = asyncio.get_event_loop()\ndef job():\n"
                   "    if not os.path.exists('go'): return loop.call_later(.01, job)\n"
                   "    loop.call_soon(open, 'done', 'w'); 1 / 0\njob();"),
        ("javascript", "const fs = require('fs'), timer = setInterval(() => {"
                       "if (!fs.existsSync('go')) return; clearInterval(timer);"
                       "setTimeout(fs.writeFileSync, 1, 'done', ''); throw Error('Zero') }, 5)"),
    ],
)  # fmt: skip
def test_a_jobs_failure_is_earlier_output_and_not_the_next_calls(background, folder, language, job):
    calls = background(language)
    calls.out(job)
    let_job_print(folder)

    result = calls.run("1")

    assert (result.status, result.stdout, result.stderr) == ("ok", "1\n", "")
    assert "Zero" in result.earlier["stderr"]


def test_only_the_end_of_much_earlier_output_is_kept(background, folder):
    shell = background("shell")
    shell.out(f"{{ {WAIT}; seq 200000; : >done; }} &")
    let_job_print(folder)

    earlier = shell.run("").earlier

    printed = "".join(f"{n}\n" for n in range(1, 200001))
    assert earlier["stdout"] == printed[-65536:]
    assert earlier["truncated"] == {"stdout": len(printed)}


def test_nothing_is_lost_of_what_a_job_prints_as_its_session_is_frozen_or_thawed(session):
    shell = session("shell")
    job = "for n in {1..3000}; do echo $n; ((n % 10)) || sleep .001; done &"

    results = [shell.run(code) for code in (job, *[""] * 50, "wait")]

    printed = "".join(r.get("earlier", {}).get("stdout", "") + r.stdout for r in results)
    assert printed.split() == [str(n) for n in range(1, 3001)]
