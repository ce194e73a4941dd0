"""What the soak's callers do, and how often. Every hog stops by itself if its limit fails."""

import asyncio
import base64
import functools
import os
import tempfile
from pathlib import Path

from harness import SLOW

UIDS = (0, 4001, 4002, 4003)
# No run that should finish is timed out by a busy machine, and the hogs' limits are near.
POLICY = "".join(
    f"[user {uid}]\ntiers = pure read-only workspace-write draft network\n" for uid in UIDS
) + f"""
[daemon]
queue_per_slot = 1024
[defaults]
timeout = {60 * SLOW}s
max_output = 256K
[tier pure]
timeout = {60 * SLOW}s
max_timeout = {60 * SLOW}s
[language python]
tasks = 8
scratch = 4M
"""
PRINT = {
    "shell": "echo MARK",
    "lua": "print('MARK')",
    "sql": ".headers off\nselect 'MARK';",
    "python": "print('MARK')",
    "javascript": "console.log('MARK')",
    "typescript": "console.log('MARK' as string)",
    "ruby": "puts 'MARK'",
}
SLEEP = "echo MARK; exec sleep 50"
LOUD = "print('MARK') io.write(('x'):rep(250000))"
FORKS = """import os, time
try:
    for _ in range(30):
        os.fork() or (time.sleep(50), os._exit(0))
except BlockingIOError:
    print('MARK')"""
FILLS = """try:
    open('big', 'wb').write(bytes(8 << 20))
except OSError:
    print('MARK')"""
# Each prints its first argument. With no marker of its own, the one in C is shared and cached.
ECHO = {
    "c": "#include <stdio.h>\nint main(int count, char **args) { puts(args[1]); }",
    "lua": "print(arg[1]) -- MARK",
    "python": "import sys; print(sys.argv[1]) # MARK",
}
CASES = [{"args": [word], "expected": "MARK"} for word in ("MARK", "wrong", "MARK")]
CHECKER = {"language": "shell", "code": 'grep -qFf "$3" "$2" # checks MARK'}
FATAL = [("os.abort()", "signal"), ("os._exit(1)", "error"), ("b'x' * (99 << 20)", "memory_limit")]
# Few enough that a small machine has the memory for them.
SESSIONS = asyncio.Semaphore(6)


async def plain(language, caller, world):
    await caller.run(language, PRINT[language])


async def pure(language, caller, world):
    run = await caller.run(language, "emit('MARK')", stdout="", tier="pure")
    run.require(run.reply["value"] == run.marker)


async def pipelined(caller, world):
    for run in [await caller.send("lua", PRINT["lua"]) for _ in range(4)]:
        await caller.expect(run, "ok")


async def failing(caller, world):
    await caller.run("shell", "echo MARK; exit 3", "error")
    await caller.run("shell", "echo MARK; kill -KILL $$", "signal")


async def refused(caller, world):
    await caller.run("cobol", "MARK", "unknown_language")
    await caller.ask(op="info")
    await caller.ask(op="status")


async def files(caller, world):
    # The marker takes the place of MARK anywhere in a request, and would spoil the base64.
    data = base64.b64encode(os.urandom(3000)).decode().replace("MARK", "Mark")
    run = await caller.run("shell", "echo MARK | tee out", files={"in": data}, fetch=["*"])
    out = base64.b64encode(f"{run.marker}\n".encode()).decode()
    run.require(run.reply["files"] == {"in": data, "out": out})


async def conversation(caller, world):
    code = "print('MARK') io.flush() io.write(io.read('a'))"
    run = await caller.send("lua", code, stream=True, stdin_open=True)
    await caller.started(run)
    await caller.tell(op="stdin", id=run.marker, data=run.marker, eof=True)
    await caller.expect(run, "ok", stdout="MARK\nMARK")


async def workspace(caller, world):
    code = "echo MARK >MARK; cat MARK"
    run = await caller.run("shell", code, tier="workspace-write", workspace=world.workspace)
    os.unlink(f"{world.workspace}/{run.marker}")


async def draft(caller, world):
    with tempfile.TemporaryDirectory(prefix="snipd-soak-", dir="/var/tmp") as top:
        project, library = Path(top, "project"), Path(top, "library")
        for folder in project, library:
            folder.mkdir()
        (library / "word").write_text("shared\n")
        code = f"cat {library}/word >MARK; echo MARK"
        fields = {"tier": "draft", "workspace": str(project), "mounts": [str(library)]}
        run = await caller.run("shell", code, patch=True, **fields)
        run.require(run.reply.get("changes") == [{"path": run.marker, "change": "added"}])
        run.require("+shared\n" in run.reply["patch"] and not any(project.iterdir()))


async def network(caller, world):
    """The run gets a proxy, though no host is allowed and it asks for none."""
    await caller.run("shell", "echo ${https_proxy:+MARK}", tier="network")


async def memory_hog(caller, world):
    code = "print('MARK') local t = {} for i = 1, 128 do t[i] = ('x'):rep(1 << 20) end"
    await caller.run("lua", code, "memory_limit", memory_mb=8)


async def cpu_hog(caller, world):
    code = "print('MARK') while os.clock() < 5 do end"
    await caller.run("lua", code, "cpu_limit", cpu_limit_ms=10)


async def limited_hog(code, limit, caller, world):
    run = await caller.run("python", code)
    run.require(limit in [denial["what"] for denial in run.reply.get("denials", [])])


async def output_hog(caller, world):
    run = await caller.run("lua", "print('MARK') io.stderr:write(('x'):rep(2000000))")
    run.require(run.reply.get("truncated") == {"stderr": 2000000})


async def timeout(caller, world):
    await caller.run("shell", SLEEP, "timeout", timeout_ms=world.random.randint(1, 30))


async def catch(caller, world, code, **fields):
    """Sends a run, and returns while it is queued, or about to start, or running."""
    stage = world.random.choice(["queued", "starting", "starting", "running"])
    ahead = stage == "starting" and await caller.send("shell", PRINT["shell"])
    run = await caller.send("shell", code, stream=True, **fields)
    if ahead:
        await caller.expect(ahead, "ok")
    if stage == "running":
        await caller.started(run)
    return run


async def cancel(caller, world):
    """Half of these race with the run's own end."""
    code = world.random.choice([SLEEP, PRINT["shell"]])
    run = await catch(caller, world, code, tier=world.random.choice(["read-only", "network"]))
    await caller.tell(op="cancel", id=run.marker)
    await caller.expect(run, "cancelled", *(["ok"] if code != SLEEP else []))


async def vanish(caller, world):
    await catch(caller, world, world.random.choice([SLEEP, PRINT["shell"]]))
    await caller.write(world.random.choice([b"", b'{"language":"shell","co']))
    caller.reconnect()


async def deaf(caller, world):
    """Asks for more than the daemon will hold for it. Later it reads all that, or just leaves."""
    runs = [await caller.send("lua", LOUD) for _ in range(7)]
    runs.append(await caller.send("lua", LOUD, stream=True, timeout_ms=200))
    await world.let_others_run()
    if world.random.random() < 0.5:
        caller.reconnect()
        return
    for run in runs:
        statuses = ["ok", "timeout"] if run is runs[-1] else ["ok"]
        await caller.expect(run, *statuses, stdout="MARK\n" + "x" * 250000)


async def session(language, keep, recall, name, caller, world):
    """Its state must outlive reloads. It ends idle, in the middle of a call, or by dying."""
    fields = {"session": name, "memory_mb": 64}
    first = await caller.send(language, keep, **fields)
    later = [await caller.send(language, f"{recall} # MARK", **fields) for _ in range(4)]
    for run in (first, *later):
        await caller.expect(run, "ok", stdout="" if run is first else "1\n")
        run.require(run.reply["session_state"] == ("new" if run is first else "kept"))
    end = world.random.choice(["idle", "cancel", "die", "vanish"])
    if language == "shell" and end == "die":
        await caller.run("shell", "echo MARK; kill -KILL $$", "signal", **fields)
    elif language == "shell" and end != "idle":
        run = await catch(caller, world, "echo MARK; sleep 50", **fields)
        if end == "vanish" and caller.uid != 0:
            caller.reconnect()
        else:
            await caller.tell(op="cancel", id=run.marker)
            await caller.expect(run, "cancelled")


async def going_back(name, caller, world):
    """Its copies must go with it."""
    fields = {"session": name, "memory_mb": 64, "recover": True}
    keep = "import os; n = 1; open('f', 'w').write('MARK');"
    await caller.run("python", keep, stdout="", checkpoint="a", **fields)
    fatal, status = world.random.choice(FATAL)
    harm = f"n = 2; os.remove('f'); print('MARK'); {fatal}"
    run = await caller.run("python", harm, status, **fields)
    run.require(run.reply["session_state"] == "rolled_back")
    recall = "print(n, *os.listdir()); n = 3 # MARK"
    await caller.run("python", recall, stdout="1 f\n", **fields)
    await caller.run("python", recall, stdout="1 f\n", restore="a", **fields)


async def background(name, caller, world):
    """Its job outlives a timeout, and is still running when the session is closed."""
    fields = {"session": name, "memory_mb": 64, "background": True}
    await caller.run("shell", "sleep 300 & echo MARK", **fields)
    await caller.run("shell", "echo MARK; sleep 50", "timeout", timeout_ms=20, **fields)
    await caller.run("shell", "kill -0 $! && echo MARK", **fields)


async def in_session(action, caller, world):
    if SESSIONS.locked():
        return
    async with SESSIONS:
        name = f"s{caller.tally.sent}-{id(caller)}"
        await action(name, caller, world)
        await caller.ask(op="session_close", session=name)


async def compiled(caller, world):
    await caller.run("c", ECHO["c"], args=["MARK"])


async def compiled_afresh(caller, world):
    await caller.run("c", f"{ECHO['c']} // MARK", args=["MARK"])
    await caller.run("c", "#error MARK", "compile_error", stdout="")


async def send_cases(caller, world, **fields):
    language = world.random.choice(list(ECHO))
    if world.random.random() < 0.4:
        fields["checker"] = CHECKER
    return await caller.send(language, ECHO[language], cases=CASES, **fields)


async def judged(caller, world):
    stops = world.random.random() < 0.5
    run = await send_cases(caller, world, stop_on_failure=stops)
    await caller.expect(run, "error", stdout="")
    verdicts = [case["verdict"] for case in run.reply["cases"]]
    run.require(verdicts == ["accepted", "wrong_answer", "skipped" if stops else "accepted"])


async def forsaken(caller, world):
    """Cancelled or left while it compiles, or before its first verdict, or after."""
    stage = world.random.choice(["compiling", "queued", "judging"])
    ahead = stage == "compiling" and await caller.send("shell", PRINT["shell"])
    if ahead:
        run = await caller.send("c", f"{ECHO['c']} // MARK", cases=CASES)
        await caller.expect(ahead, "ok")
    else:
        run = await send_cases(caller, world, stream=True)
    if stage == "judging":
        await caller.started(run)
    if caller.uid != 0 and world.random.random() < 0.5:
        caller.reconnect()
    else:
        await caller.tell(op="cancel", id=run.marker)
        await caller.expect(run, "cancelled", "error", stdout="")


def given(function, *arguments):
    return functools.partial(function, *arguments)


# How many of each there are in one shuffled round.
MIX = [
    (230, given(plain, "shell")),
    (190, given(plain, "lua")),
    (120, given(plain, "python")),
    (50, given(plain, "sql")),
    (4, given(plain, "javascript")),
    (4, given(plain, "typescript")),
    (2, given(plain, "ruby")),
    (50, given(pure, "lua")),
    (2, given(pure, "javascript")),
    (15, pipelined),
    (10, failing),
    (5, refused),
    (20, files),
    (20, conversation),
    (20, workspace),
    (12, draft),
    (10, network),
    (8, memory_hog),
    (8, cpu_hog),
    (4, given(limited_hog, FORKS, "tasks")),
    (4, given(limited_hog, FILLS, "scratch")),
    (4, output_hog),
    (20, timeout),
    (30, cancel),
    (30, vanish),
    (3, deaf),
    (10, compiled),
    (1, compiled_afresh),
    (10, judged),
    (8, forsaken),
    (8, given(in_session, given(session, "shell", "n=1 # MARK", "echo $n"))),
    (2, given(in_session, given(session, "python", "n = 1 # MARK", "print(n)"))),
    (4, given(in_session, going_back)),
    (4, given(in_session, background)),
]


def suits(action, uid):
    """A workspace needs a process that stays the user who connected, and this one is root."""
    return action not in ((vanish, deaf) if uid == 0 else (workspace, draft))
