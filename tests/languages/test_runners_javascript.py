"""JavaScript on node, and TypeScript on bun."""

import pytest
from bare import assert_as_bare
from harness import encode

both_runtimes = pytest.mark.parametrize("language", ["javascript", "typescript"])
SCRIPTS = {
    "main": "console.log(require.main === module, __filename, __dirname)",
    "exit-code": "process.exitCode = 7; process.on('exit', (code) => console.log(code))",
    "exit-handler-sets-code": "process.on('exit', () => { process.exitCode = 5; })",
    "first-exit-handler": "process.prependOnceListener('exit', () => { process.exitCode = 3; })",
    "before-exit": "process.once('beforeExit', () => setTimeout(() => console.log('again'), 1))",
    "order": """
Promise.resolve().then(() => console.log("promise"));
process.nextTick(() => console.log("tick"));
setImmediate(() => console.log("immediate"));
console.log(typeof module);
""",
    "handled": "process.on('uncaughtException', (e) => console.log(e.message)); null.x; module",
    "signal": "process.kill(process.pid, 'SIGTERM'); setTimeout(() => {}, 9000)",
    "streams": """
const { Readable } = require("node:stream"), { stdout } = require("node:process");
stdout.write("é", "utf8", () => console.log(stdout.fd, stdout.isTTY, stdout === process.stdout));
setTimeout(() => Readable.from(["a", "b"]).pipe(stdout), 5);
process.stderr.write(new Uint8Array([65]));
""",
    "dynamic-import": "import('node:path').then((path) => console.log(path.sep, typeof module))",
}
# Each starts its own file again, and imports a neighbour on both sides.
SELF_STARTERS = {
    "script-worker": """
const { Worker, isMainThread, parentPort } = require("node:worker_threads");
const { word } = require("./near.cjs");
if (isMainThread) new Worker(__filename).on("message", console.log);
else parentPort.postMessage(word);
""",
    "module-worker": """
import { Worker, isMainThread, parentPort } from "node:worker_threads";
import { word } from "./near.cjs";
if (isMainThread) new Worker(new URL(import.meta.url)).on("message", console.log);
else parentPort.postMessage(word);
""",
    "script-fork": """
if (process.send) console.log(require("./near.cjs").word);
else require("node:child_process").fork(__filename);
""",
    "module-fork": """
import { fork } from "node:child_process";
import { word } from "./near.cjs";
if (process.send) console.log(word);
else fork(process.argv[1]);
""",
}


def files(**texts):
    return {name.replace("_", "."): encode(text.encode()) for name, text in texts.items()}


@both_runtimes
@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_runs_as_in_the_plain_runtime(daemon, language, name):
    assert_as_bare(daemon, language, SCRIPTS[name])


def test_a_library_that_wraps_the_exit_event_is_served(daemon):
    code = """
const { emit } = process;
process.emit = (...args) => { emit.apply(process, args); console.log(args[0]); };
"""

    assert "exit" in assert_as_bare(daemon, "javascript", code)["stdout"]


def test_a_sloppy_script_runs(daemon):
    code = "// no import\nn = 010; with (Math) var await = max(n, 1); console.log(await); return"

    assert assert_as_bare(daemon, "javascript", code)["stdout"] == "8\n"


@both_runtimes
def test_import_require_and_top_level_await_work_together(daemon, language):
    code = """
import { count, bump } from "./live.mjs";
const { word } = require("./near.cjs");
await new Promise((resolve) => setTimeout(resolve, 1));
bump();
if (require.main === module) console.log(word, count, __filename === process.argv[1]);
"""
    sent = files(
        live_mjs="export let count = 0; export const bump = () => count++",
        near_cjs="exports.word = 'found'",
    )

    result = daemon.run(language, code, files=sent)

    assert (result.stdout, result.stderr) == ("found 1 true\n", "")


def test_a_module_may_declare_what_a_script_is_given(daemon):
    code = """
import { createRequire } from "node:module";
const require = createRequire(import.meta.url), __dirname = "mine";
console.log(require("./near.json"), __dirname);
"""

    assert daemon.run("javascript", code, files=files(near_json="1")).stdout == "1 mine\n"


@both_runtimes
def test_a_module_that_the_snippet_wrote_imports(daemon, language):
    code = """
require("fs").writeFileSync("a.mjs", "export default 1");
require("fs").writeFileSync("b.cjs", "module.exports = 2");
import("./a.mjs").then((a) => console.log(a.default, require("./b.cjs")));
"""

    assert daemon.run(language, code).stdout == "1 2\n"


@both_runtimes
@pytest.mark.parametrize("name", SELF_STARTERS)
def test_a_snippet_can_start_its_own_file_again(daemon, language, name):
    result = daemon.run(language, SELF_STARTERS[name], files=files(near_cjs="exports.word = 'hi'"))

    assert (result.stdout, result.stderr, result.exit_code) == ("hi\n", "", 0)


@both_runtimes
@pytest.mark.parametrize(
    "code, shown",
    [
        ("\nthrow new Error('boom')", "throw new Error('boom')"),
        ("await 1;\nthrow new Error('boom')", "throw new Error('boom')"),
        ("\nPromise.reject(new Error('boom'))", "Promise.reject(new Error('boom'))"),
        ("\nlet x = (;", "let x = (;"),
        ("import 'node:fs';\nlet x = (;", "let x = (;"),
    ],
)
def test_an_error_shows_its_source_line_and_no_frame_of_ours(daemon, language, code, shown):
    result = daemon.run(language, code)

    assert result.exit_code == 1
    assert shown in result.stderr and "/snip/code/main." in result.stderr
    assert "s:2" in result.stderr and "/snip/lib" not in result.stderr


@both_runtimes
@pytest.mark.parametrize("code", ["import 'padding'", "require('padding')", "import './padding'"])
def test_a_missing_import_is_named_and_not_fetched(daemon, language, code):
    result = daemon.run(language, code)

    assert result.exit_code == 1 and "Cannot find" in result.stderr and "padding" in result.stderr
    assert "/snip/lib" not in result.stderr and "denials" not in result


def test_an_await_that_never_settles_exits_13(daemon):
    assert daemon.run("javascript", "await new Promise(() => {})").exit_code == 13


@pytest.mark.parametrize("env", [{}, {"WORD": "x"}])
def test_bun_obeys_no_configuration_in_the_working_directory(daemon, env):
    sent = files(_env="SECRET=1", bunfig_toml='preload = ["./a.ts"]', a_ts="console.log('early')")

    result = daemon.run("typescript", "console.log(process.env.SECRET)", files=sent, env=env)

    assert (result.stdout, result.stderr) == ("undefined\n", "")


@pytest.mark.parametrize("name", ["./main", "./main.ts"])
def test_bun_imports_a_namesake_of_the_snippet(daemon, name):
    code = f"import {{ n }} from '{name}'; console.log(n)"

    result = daemon.run("typescript", code, files=files(main_ts="export const n = <number>1"))

    assert result.stdout == "1\n"


@pytest.mark.parametrize("env", [{}, {"WORD": "x"}])
def test_node_collects_garbage_before_memory_runs_out(daemon, env):
    code = "const a = []; for (let i = 0; i < 1e4; i++) a[i % 1500] = Array(1e4).fill(0.5)"

    assert daemon.run("javascript", code, env=env, timeout_ms=60_000).status == "ok"
