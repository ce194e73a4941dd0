"""JavaScript and TypeScript sessions behave as a notebook does."""

import re

import pytest
from harness import encode


@pytest.fixture(params=["javascript", "typescript"])
def js(session, request):
    return session(request.param)


def test_only_a_final_expression_is_printed(js):
    for code, printed in [
        ("1; 2", "2\n"), ("'é'", "'é'\n"), ("undefined", ""), ("null", "null\n"), ("let x = 3", ""),
        ("x; // three", "3\n"), ("console.log(1)", "1\n"), ("// nothing", ""), ("if (x) x", ""),
        ("const y = 1\nx, y", "1\n"), ("Promise.resolve(4)", "4\n"), ("#!/bin/node\n5", "5\n"),
        ("class A {}x", "3\n"), ("function f() {}x", "3\n"), ("typeof require", "'function'\n"),
        ("{ let z; z = 4 }", ""), ("return 1", ""), ("setTimeout(() => {})", ""),
        ("const events = new (require('events'))\nevents.on('x', () => {})", ""),
    ]:  # fmt: skip
        assert js.out(code) == printed, code
    assert "a: 1" in js.out("{a: 1}")
    assert "EventEmitter" in js.out("events")


def test_a_name_may_be_declared_again_in_any_way(js):
    js.out("function show() { return typeof x === 'function' ? x.name : x }")

    for code, shown in [
        ("const x = 1", "1"), ("const x = 2", "2"), ("let x", "undefined"), ("var x = 3", "3"),
        ("var x", "3"), ("class x {}", "'x'"), ("const {a: [x = 4]} = {a: []}", "4"),
        ("function x() {}", "'x'"), ("let w = 0\nconst [, ...x] = 'ab'", "[ 'b' ]"),
        ("const x = await 5", "5"), ("for (var x of [6]);", "6"), ("{ let x = 0 }", "6"),
        ("if (true) { var {x} = {x: 7} }", "7"), ("for (var x = 0; x < 8; x++);", "8"),
        ("export const x = 9", "9"), ("import {sep as x} from 'node:path'", "'/'"),
        ("(() => { var x = 0 })()", "'/'"), ("'use strict'; const x = 10", "10"),
    ]:  # fmt: skip
        js.out(code)
        assert js.out("require('util').inspect(show())").strip()[1:-1] == shown, code


def test_functions_are_hoisted_and_call_each_others_latest_version(js):
    code = "const first = await outer()\nfunction outer() { return inner() }\n"
    js.out(code + "export function inner() { return 1 }")
    js.out("function inner() { return 2 }")

    assert js.out("`${first} ${outer()}`") == "'1 2'\n"


def test_names_that_the_runtime_has_may_be_declared(js):
    js.out("const crypto = require('crypto'), performance = 1, process = 2, setImmediate = 3")
    js.out("class Map {}; class Set {}; const Promise = 0, Number = 0")

    assert js.out("crypto.createHash.name.length + performance + process + setImmediate") == "16\n"


def test_a_stack_has_the_lines_of_each_call_and_no_others(js):
    js.out("// one\n\nfunction fail(why) {\n\n  throw new Error(why)\n}")

    stderr = js.fails("import os from 'os'\n\n// two\nlet kept = 1\n\nfail('no')\nkept = 2").stderr

    assert "Error: no" in stderr
    assert re.findall(r"/snip/code/[^:]+:(\d+)", stderr) == ["5", "6"]
    assert stderr.count("    at ") == 2
    assert js.out("kept") == "1\n"
    for shown in "error", "error.stack":
        stdout = js.out(f"//\ntry {{ fail() }} catch (error) {{ console.log({shown}) }}")
        assert re.findall(r"/snip/[^:]+:(\d+)", stdout) == ["5", "2"]
    assert "/snip/code/" in js.out("const plain = {}; Error.captureStackTrace(plain); plain.stack")


@pytest.mark.parametrize(
    "code",
    [
        "throw 'why'",
        "await Promise.reject(new Error('why'))",
        "Promise.reject(new Error('why')); 0",
        "(async () => { await 0; throw new Error('why') })()",
        "await new Promise(() => setTimeout(() => { throw new Error('why') }))",
        "require('fs').readFile('why', (error) => { throw error })",
        "require('fs/promises').readFile('why'); 0",
        "import x from 'why'",
        "import {why} from 'node:os'; why()",
    ],
)
def test_any_failure_is_an_error_and_keeps_the_state(js, code):
    js.out("let x = 1")

    assert "why" in js.fails(code).stderr
    assert js.out("x") == "1\n"


def test_exit_ends_only_the_call(js):
    js.fails("let x = 1; process.exit(3); x = 2", 3)
    js.fails("process.exitCode = 4", 4)
    js.fails("await new Promise(() => setTimeout(() => process.exit(5)))", 5)

    assert js.out("x") == "1\n"


@pytest.mark.sampled
@pytest.mark.parametrize(
    "endless",
    [
        "for (;;);",
        "for (;;) console.log('x'.repeat(999))",
        "for (;;) try { for (;;); } catch {}",
        "for (;;) await 0",
        "await sleep(1); for (;;);",
        "await require('fs/promises').readFile('/etc/passwd'); for (;;);",
        "await new Promise(() => {})",
        "await new Promise(() => setInterval(() => { for (;;); }, 1))",
        "await new Promise(() => { setImmediate(() => {}); setImmediate(() => { for (;;); }) })",
        "await new Promise(() => process.nextTick(() => { for (;;); }))",
        "for (;;) { await sleep(1); ticks++ }",
        "for (;;) { await require('timers/promises').setTimeout(1); ticks++ }",
        "for (;;) require('child_process').spawnSync('sleep', ['999'])",
    ],
)
def test_an_endless_call_is_interrupted_and_stays_stopped(js, endless):
    js.out("let ticks = 0; const sleep = (ms) => new Promise((done) => setTimeout(done, ms))")

    for _ in range(2):
        js.times_out(endless)
    js.out("await new Promise(process.nextTick); await new Promise(setImmediate)")
    assert js.out("const seen = ticks; await sleep(20); ticks - seen") == "0\n"


@pytest.mark.parametrize("timer", ["setTimeout(() => {}, 100)", "setInterval(() => {}, 5)"])
def test_an_earlier_calls_timer_does_not_get_in_the_way_of_an_interrupt(js, timer):
    js.out(f"let x = 1; {timer}")

    js.times_out("for (;;);")

    assert js.out("x") == "1\n"


def test_each_call_has_its_own_stdin_stream(js):
    iterate = "for await (const chunk of process.stdin) console.log(`${chunk}`)"
    listen = "void require('readline').createInterface(process.stdin).on('line', console.log)"
    pipe = "await require('stream/promises').pipeline(process.stdin, process.stdout); console.log()"

    for code in [iterate, listen, pipe] * 2:
        assert js.out(code, stdin=code) == code + "\n"


@pytest.mark.parametrize(
    "code",
    [
        "fs.readFile('rows', 'utf8', (_, text) => count(text))",
        "let n = 0\nrequire('readline').createInterface({input: fs.createReadStream('rows')})"
        ".on('line', () => n++).on('close', () => console.log(n))",
        "import {readFile} from 'fs/promises'\nreadFile('rows', 'utf8').then(count); undefined",
        "void require('util').promisify(fs.readFile)('rows', 'utf8').then(count)",
        "require('child_process').exec('sleep .2; cat rows', (_, text) => count(text))",
    ],
)
def test_a_call_waits_for_its_files_and_commands_though_it_does_not_await_them(js, code):
    js.out("const fs = require('fs'), count = (text) => console.log(text.split('\\n').length - 1)\n"
           "fs.writeFileSync('rows', 'row\\n'.repeat(200000))")  # fmt: skip

    assert js.out(code) == "200000\n"


def test_a_server_and_a_promise_outlast_their_call(js):
    js.out("const server = require('http').createServer((_, reply) => reply.end('hello'))\n"
           "await new Promise((done) => server.listen(8080, '127.0.0.1', done))\n"
           "const later = fetch('http://127.0.0.1:8080')")  # fmt: skip

    assert js.out("console.log(await (await later).text())") == "hello\n"


def test_a_projects_modules_are_imported_and_required(js, folder):
    for name, text in {
        "node_modules/dual/package.json": '{"exports":{"import":"./a.mjs","require":"./a.cjs"}}',
        "node_modules/dual/a.mjs": "export default 'imported'",
        "node_modules/dual/a.cjs": "module.exports = 'required'",
        "own.mjs": "export const n = 1",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)

    js.out("import dual from 'dual'\nimport * as own from './own.mjs'", workspace=str(folder))

    code = "console.log(dual, require('dual'), own.n, (await import('./own.mjs')) === own)"
    assert js.out(code) == "imported required 1 true\n"


def test_a_module_that_a_later_call_brings_is_found(js):
    js.fails("import {n} from './later.mjs'")

    files = {"later.mjs": encode(b"export const n = 1")}
    assert js.out("import {n} from './later.mjs'; n", files=files) == "1\n"


def test_the_usual_test_for_the_main_script_holds(js):
    for _ in range(2):
        assert js.out("if (require.main === module) console.log('main')") == "main\n"
    assert js.out("import.meta.url === `file://${__filename}`") == "true\n"


def test_typescript_has_its_own_syntax_and_a_projects_paths(session, folder):
    (folder / "tsconfig.json").write_text('{"compilerOptions": {"paths": {"@/*": ["./*"]}}}')
    (folder / "tax.ts").write_text("export interface Tax {}\nexport const rate: number = 2")
    ts = session("typescript", workspace=str(folder))

    ts.out("import {rate, Tax} from '@/tax'\nenum Size { S, M }\n"
           "class Box<T> { constructor(public item: T) {} }\nlet tax: Tax")  # fmt: skip

    assert ts.out("new Box<number>(rate + Size.M).item as number") == "3\n"
    assert ts.out("process.env.NODE_ENV", env={"NODE_ENV": "mine"}) == "'mine'\n"
    for text in "one", "two":
        assert ts.out("await Bun.stdin.text()", stdin=text) == f"'{text}'\n"
        assert ts.out("for await (const l of console) console.log(l)", stdin=text) == f"{text}\n"
        code = "for await (const b of Bun.stdin.stream()) console.log(Buffer.from(b).toString())"
        assert ts.out(code, stdin=text) == f"{text}\n"
    assert ts.out("enum Size { L }\nObject.keys(Size).join()") == "'0,L'\n"
    assert ts.out("using it = {[Symbol.dispose]: () => console.log('freed')}") == "freed\n"
