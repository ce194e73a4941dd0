"""The pure tier's two walls, each alone: the language offers nothing, and the kernel refuses it."""

import pytest

# Each probe stands in the runner's place, with all of its language's library. It makes the same
# attempts before and after it raises the wall, aimed only at its own sandbox.
PYTHON_PROBE = """
import ctypes, json, os, socket, struct
libc = ctypes.CDLL(None)

def start_process():
    if os.fork() == 0:
        os._exit(0)

def replace_program():
    try:
        os.execv("/snip/no-such-program", ["none"])
    except FileNotFoundError:
        pass

ATTEMPTS = {
    "read a file": lambda: os.open("/snip/wall", os.O_RDONLY),
    "make a file": lambda: os.open("/tmp/canary", os.O_CREAT),
    "look at a file": lambda: os.stat("/usr"),
    "make a folder": lambda: os.rmdir(os.mkdir("/tmp/d") or "/tmp/d"),
    "make a file in memory": lambda: os.memfd_create("m"),
    "start a process": start_process,
    "replace the program": replace_program,
    "make an internet socket": socket.socket,
    "make a local socket": lambda: socket.socket(socket.AF_UNIX),
    "make a socket pair": socket.socketpair,
}

def succeeds(attempt):
    try:
        attempt()
    except OSError:
        return False
    return True

before = {name: succeeds(attempt) for name, attempt in ATTEMPTS.items()}
report = os.open("/snip/out/report", os.O_WRONLY | os.O_CREAT)
rules = open("/snip/wall", "rb").read()
held = ctypes.create_string_buffer(rules)
if not SKIP_WALL:
    libc.prctl(22, 2, struct.pack("HP", len(rules) // 8, ctypes.addressof(held)))
os.write(3, b"R")
os.read(3, 65536)
after = {name: succeeds(attempt) for name, attempt in ATTEMPTS.items()}
os.write(report, f"value {json.dumps([before, after])}\\n".encode())
os._exit(0)
"""
NODE_PROBE = """
const fs = require("fs"), net = require("net"), { spawnSync } = require("child_process");
const ATTEMPTS = {
  "read a file": async () => fs.readFileSync("/snip/wall"),
  "read a file on another thread": () => fs.promises.readFile("/snip/wall"),
  "start a program": async () => { if (spawnSync("/usr/bin/true").status !== 0) throw 1; },
  "make a socket": () => new Promise((resolve, reject) =>
    net.createServer().on("error", reject).listen(0, "127.0.0.1", resolve)),
};
async function attempt() {
  const results = {};
  for (const name in ATTEMPTS) results[name] = await ATTEMPTS[name]().then(() => true, () => false);
  return results;
}
const wall = require("/snip/lib/pure/wall.node");
attempt().then(async (before) => {
  wall.enter();
  wall.succeed(JSON.stringify([before, await attempt()]));
});
"""


def run_probe(start, folder, program, source):
    (folder / "probe").write_text(source)
    daemon = start(f"[tier pure lua]\ncommand = {program} {folder}/probe\nmounts += {folder}\n")
    return daemon.run("lua", "", tier="pure")


@pytest.mark.parametrize(
    "program, source",
    [("/usr/bin/python3", "SKIP_WALL = False" + PYTHON_PROBE), ("node", NODE_PROBE)],
    ids=["python", "node"],
)
def test_the_kernel_refuses_files_programs_and_sockets(start, folder, program, source):
    before, after = run_probe(start, folder, program, source).value

    assert before == dict.fromkeys(before, True)
    assert after == dict.fromkeys(before, False)


def test_a_runner_that_raises_no_wall_gets_no_code(start, folder):
    reply = run_probe(start, folder, "/usr/bin/python3", "SKIP_WALL = True" + PYTHON_PROBE)

    assert reply.error.code == "internal"


def test_lua_offers_no_way_out(daemon):
    code = """
local found = array()
for name in ("io os package require debug dofile loadfile string"):gmatch("%S+") do
    found[#found + 1] = _G[name] and name
end
emit({found, select(2, load(string.dump(function() end), "c", "b"))})
"""

    found, refusal = daemon.run("lua", code, tier="pure").value

    assert found == ["string"] and "attempt to load a binary chunk" in refusal


def test_javascript_offers_no_way_out(daemon):
    names = """process require module Buffer fetch setTimeout setInterval setImmediate
        queueMicrotask WebAssembly Atomics Worker JSON""".split()

    result = daemon.run(
        "javascript", "emit(input.filter((name) => name in globalThis))", tier="pure", input=names
    )

    assert result.value == ["JSON"]


@pytest.mark.parametrize(
    "expression",
    [
        "[globalThis, this, globalThis.constructor, input, input.a, emit, fail, print, console]",
        "Object.values(console)",
        "Object.getOwnPropertyNames(globalThis).map((name) => globalThis[name])",
        "[await import('node:fs').catch((error) => error)]",
        "[await eval('import(\"node:fs\")').catch((error) => error)]",
        "(Error.prepareStackTrace = (_, sites) => [sites, ...sites, "
        "...sites.flatMap((site) => [site.getThis(), site.getFunction()])], new Error().stack)",
    ],
)
def test_javascript_holds_no_object_of_the_host(daemon, expression):
    code = f"""
const objects = ({expression}).filter((value) => Object(value) === value);
emit([objects.length > 0, objects.filter((object) => !(object instanceof Object)).length]);
"""

    assert daemon.run("javascript", code, tier="pure", input={"a": []}).value == [True, 0]
