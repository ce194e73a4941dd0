"""The pure tier: JSON in, exactly one value out."""

import json
import math
import random
import re
import struct

import pytest
from harness import AMPLE_MS

both_languages = pytest.mark.parametrize("language", ["javascript", "lua"])
NEST = {
    "javascript": "let v = 1; for (let i = 0; i < %d; i++) v = [v]; emit(v)",
    "lua": "local v = 1 for i = 1, %d do v = {v} end emit(v)",
}
REPEAT = {"javascript": "'%s'.repeat(%d)", "lua": "('%s'):rep(%d)"}


def pure(daemon, language, code, **fields):
    return daemon.run(language, code, tier="pure", **fields)


@both_languages
def test_input_goes_in_and_one_value_comes_out(daemon, language):
    result = pure(daemon, language, "print('sum'); emit(input.a + input.b)", input={"a": 1, "b": 2})

    assert (result.status, result.value, result.stdout, result.stderr) == ("ok", 3, "sum\n", "")
    assert "denials" not in result


@both_languages
def test_absent_input_is_null(daemon, language):
    assert pure(daemon, language, "emit(input)").value is None


@pytest.mark.parametrize(
    "language, code, cause",
    [
        ("javascript", "", "emit was never called"),
        ("javascript", "emit(1); emit(2)", "line 2: emit was called more than once"),
        ("javascript", "emit(1); try { emit(2) } catch {}", "more than once"),
        ("javascript", "const a = []; a.push({ a }); emit(a)", "line 2: emit: the value is cyclic"),
        ("javascript", "try { emit(1n) } catch { emit(1) }", "a BigInt is not JSON"),
        ("javascript", "emit()", "undefined is not JSON"),
        ("javascript", "emit(() => 1)", "a function is not JSON"),
        ("javascript", "emit(Array(2 ** 32 - 1))", "too large"),
        ("javascript", "emit({ get a() { throw new Error('no') } })", "emit: Error: no"),
        ("javascript", "fail('bad row')", "line 2: fail: bad row"),
        ("javascript", "try { fail('bad row') } catch {} emit(1)", "bad row"),
        ("javascript", "emit(1); null.x", "line 2: TypeError"),
        ("javascript", "await 1; missing()", "line 2: ReferenceError: missing is not defined"),
        ("javascript", "emit(1); Promise.reject(new Error('late'))", "line 2: Error: late"),
        ("javascript", "throw { code: 7 }", "uncaught { code: 7 }"),
        ("javascript", "throw 'a\\ud800\\0b'", "uncaught a\ufffd\\0b"),
        ("javascript", "throw new Proxy({}, { getPrototypeOf() { throw 1 } })", "cannot be shown"),
        ("javascript", "fail('x'.repeat(9999))", "xxx [cut]"),
        ("lua", "fail(('x'):rep(9999))", "xxx [cut]"),
        ("javascript", "(function f() { f() })()", "line 2: RangeError"),
        ("javascript", "await import('node:fs')", "no modules"),
        ("lua", "", "emit was never called"),
        ("lua", "emit(1) emit(2)", "line 2: emit was called more than once"),
        ("lua", "emit(1) pcall(emit, 2)", "more than once"),
        ("lua", "local t = {} t.t = t emit(t)", "line 2: emit: the value is cyclic"),
        ("lua", "pcall(emit, print) emit(1)", "a function is not JSON"),
        ("lua", "emit()", "no value"),
        ("lua", "emit(0/0)", "NaN is not JSON"),
        ("lua", "emit({math.huge})", "infinity is not JSON"),
        ("lua", "emit('\\255')", "not UTF-8"),
        ("lua", "emit({[true] = 1})", "a key that is a boolean"),
        ("lua", "emit({[1] = 1, ['1'] = 2})", "both a number and a string"),
        ("lua", "local t = {} for i = 1, 40 do t = {t, t} end emit(t)", "too large"),
        ("lua", "fail('bad row')", "line 2: fail: bad row"),
        ("lua", "fail('a\\0b')", "fail: a\\0b"),
        ("lua", "emit(1) fail({row = 3})", 'line 2: fail: {"row":3}'),
        ("lua", "error({code = 7})", 'line 2: {"code":7}'),
        ("lua", "error({print})", "line 2: a table that is not JSON"),
        ("lua", "pcall(fail, 'bad row') emit(1)", "bad row"),
        ("lua", "emit(1) local x = nil + 1", "line 2: attempt to perform arithmetic"),
        ("lua", "error(setmetatable({}, {__tostring = function() return 'x' end}))", "line 2: x"),
        ("lua", "local function f() local a, b, c, d, e return 1 + f() end f()", "stack overflow"),
    ],
)
def test_a_failure_names_its_cause_and_keeps_only_stdout(daemon, language, code, cause):
    result = pure(daemon, language, "print('so far');\n" + code)

    assert (result.status, result.exit_code, result.stdout) == ("error", 1, "so far\n")
    assert cause in result.message and "value" not in result


@pytest.mark.parametrize(
    "language, code",
    [("javascript", "\n\nx = = 1"), ("javascript", "await 1\n\nx = = 1"), ("lua", "\n\nx = = 1")],
)
def test_a_syntax_error_gives_its_line(daemon, language, code):
    result = pure(daemon, language, code)

    assert result.status == "error" and result.message.startswith("line 3: ")


@both_languages
def test_a_value_nests_fifty_deep(daemon, language):
    assert json.dumps(pure(daemon, language, NEST[language] % 50).value).count("[") == 50
    assert "too deep" in pure(daemon, language, NEST[language] % 51).message


@both_languages
def test_a_value_holds_256_kib_of_json(daemon, language):
    most = (256 * 1024 - len('""')) // len("é".encode())

    fits = pure(daemon, language, f"emit({REPEAT[language] % ('é', most)})")
    over = pure(daemon, language, f"emit({REPEAT[language] % ('é', most + 1)})")

    assert fits.value == "é" * most
    assert "too large" in over.message and "value" not in over


@both_languages
def test_printed_text_never_passes_for_a_value(daemon, language):
    result = pure(daemon, language, "print('value 1'); print('{\"value\":1}'); print('D\\0')")

    assert result.status == "error" and "value" not in result


@both_languages
def test_a_message_never_passes_for_a_value(daemon, language):
    assert "value" not in pure(daemon, language, "fail('\"\\nvalue 1\\n')")


@both_languages
def test_stdout_is_cut_and_the_run_goes_on(daemon, language):
    lines = pure(daemon, language, "print(1);" * 300 + "emit(1)")
    wide = pure(daemon, language, f"print({REPEAT[language] % ('x', 200000)}); emit(1)")

    assert (lines.value, lines.stdout.count("1\n"), lines.truncated) == (1, 200, {"stdout": 600})
    assert (wide.value, wide.truncated) == (1, {"stdout": 200001})
    assert 60 * 1024 < wide.stdout.count("x") <= 64 * 1024


@both_languages
def test_code_is_limited_to_64_kib(daemon, language):
    code = "emit(1)".ljust(64 * 1024)

    assert pure(daemon, language, code).value == 1
    assert pure(daemon, language, code + " ").error.code == "too_large"


@pytest.mark.parametrize(
    "language, code",
    [
        ("javascript", "print('a'); emit(1); for (;;);"),
        ("javascript", "print('a'); emit(1); for (;;) await 1;"),
        ("lua", "print('a') emit(1) while true do end"),
    ],
)
def test_time_is_limited(daemon, language, code):
    result = pure(daemon, language, code, timeout_ms=AMPLE_MS)

    assert (result.status, result.stdout) == ("timeout", "a\n") and "value" not in result


@both_languages
def test_the_shipped_limit_is_half_a_second(start, language):
    daemon = start(stretched=False)
    endless = {"javascript": "for (;;);", "lua": "repeat until nil"}[language]
    result = pure(daemon, language, endless)

    assert result.status == "timeout" and "500 ms" in result.message
    assert "at most 500" in pure(daemon, language, "emit(1)", timeout_ms=501).error.message


@pytest.mark.parametrize(
    "language, code, status",
    [
        ("javascript", "for (const a = []; ; ) a.push(Array(1e5).fill(0.5))", "memory_limit"),
        ("javascript", "emit(new Uint8Array(2e8).fill(1).length)", "memory_limit"),
        ("lua", "local t = {} for i = 1, 200 do t[i] = ('x'):rep(1e6) end", "memory_limit"),
        # Garbage, many times the limit of it, is collected in time.
        ("javascript", "const a = []; for (let i = 0; i < 3e6; i++) a[i % 1e5] = [i, i]", "ok"),
        ("lua", "for i = 1, 300 do local s = ('x'):rep(1000):rep(1000) end", "ok"),
    ],
)
def test_memory_is_limited(start, language, code, status):
    daemon = start("[tier pure]\nmax_timeout = 1min\ntimeout = 1min\n")

    assert pure(daemon, language, code + "; emit(1)").status == status


@pytest.mark.parametrize(
    "code, value",
    [
        ("emit([NaN, undefined, new Date(0), { a: undefined, b: new String('c') }, new Map()])",
         [None, None, "1970-01-01T00:00:00.000Z", {"b": "c"}, {}]),
        ("class A { #n = 2n; n = () => Number(this.#n ** 3n) }; emit(new A()?.n() ?? 0)", 8),
        ("const f = async () => 1; emit(await f())", 1),
        ("Promise.resolve(1).then(emit)", 1),
        ("#!/usr/bin/env node\nundeclared = 010; emit(undeclared); return", 8),
        ("const input = 1, print = 2; emit(eval('input + print') + Function('return 1')())", 4),
        ("emit([1234.5.toLocaleString('de'), new Date(0).getHours(), 'é'.localeCompare('f')])",
         ["1.234,5", 0, -1]),
        ("emit(new Date(0).toLocaleTimeString('de', { timeZone: 'Asia/Tokyo' }))", "09:00:00"),
        ("let n = 0; for (let i = 0; i < 3e5; i++) n += Math.abs(i % 3 - 1); emit(n)", 2e5),
    ],
)  # fmt: skip
def test_javascript_is_todays_language(daemon, code, value):
    result = pure(daemon, "javascript", code)

    assert result.value == value and "denials" not in result


def test_console_log_prints_as_node_does(daemon):
    code = """
console.log("%s is %d%%", "it", 5, [1, "a", null], { a: { "b-c": 2n }, f() {} }, new Set([-0]));
console.log(new Map([[1, []]]), new (class P { x = 1 })(), new Uint8Array(2), undefined, /a/g);
console.group("g"); console.log("a\\nb"); console.dir("s"); console.groupEnd(); console.dir({}, {});
console.count(); console.count(); console.countReset(); console.count(); console.clear();
console.error("aside"); console.assert(false, "odd");
"""

    inside, node = pure(daemon, "javascript", code + "emit(1)"), daemon.run("javascript", code)

    assert inside.stdout == node.stdout.replace("{ -0 }", "{ 0 }")
    assert inside.stderr == node.stderr == "aside\nAssertion failed: odd\n"


def test_console_time_works(daemon):
    result = pure(daemon, "javascript", "console.time('sum'); console.timeEnd('sum'); emit(1)")

    assert result.value == 1 and re.fullmatch(r"sum: \d+ms\n", result.stdout)


@pytest.mark.parametrize(
    "code, text",
    [
        ("emit({{}, {1, 2}, {[2] = 1}, {1, a = 2}})", '[{}, [1, 2], {"2": 1}, {"1": 1, "a": 2}]'),
        ("emit({array(), array{1}, null})", "[[], [1], null]"),
        ("emit({c = 1, a = 2, b = 3})", '{"a": 2, "b": 3, "c": 1}'),
        ("emit({math.mininteger, 2^53, 7 // 2, 0.1})",
         "[-9223372036854775808, 9007199254740992.0, 3, 0.1]"),
        ("#!/usr/bin/lua\nemit(nil)", "null"),
        ("emit(load('return x .. 1', 'c', 'b', {x = utf8.char(233)})())", '"\\u00e91"'),
        ("coroutine.wrap(function() emit(math.random(1, 1)) end)()", "1"),
    ],
)  # fmt: skip
def test_lua_values_become_json(daemon, code, text):
    assert json.dumps(pure(daemon, "lua", code).value) == text


def random_value(draw, integer_bits, depth=0):
    def text():
        alphabet = 'a1"\\/\0\n\x7fé\u2028\uffff😀\U0010ffff'
        return "".join(draw.choices(alphabet, k=draw.randrange(5)))

    def double():
        number = struct.unpack("d", draw.randbytes(8))[0]
        return number if math.isfinite(number) else 0.5

    def items():
        return [random_value(draw, integer_bits, depth + 1) for _ in range(draw.randrange(5))]

    edge = 2 ** (integer_bits - 1)
    edges = [None, True, False, -0.0, 5e-324, 1.7976931348623157e308, 1.0, 0, edge - 1, -edge]
    scalars = [text, double, lambda: draw.randrange(-edge, edge), lambda: draw.choice(edges)]
    nested = [items, lambda: {draw.choice([text(), "__proto__"]): item for item in items()}]
    return draw.choice(scalars + nested * (5 - depth))()


def exactly(value, language):
    """Tells 0.0 from -0.0, and in Lua 1 from 1.0. JavaScript has only doubles."""
    as_number = float if language == "javascript" else int
    return json.dumps(json.loads(json.dumps(value), parse_int=as_number), sort_keys=True)


@pytest.mark.parametrize("language, integer_bits", [("javascript", 54), ("lua", 64)])
@pytest.mark.parametrize("seed", range(8))
def test_input_and_value_travel_exactly(daemon, language, integer_bits, seed):
    draw = random.Random(seed)
    value = [random_value(draw, integer_bits) for _ in range(100)]

    result = pure(daemon, language, "emit(input)", input=value)

    assert exactly(result.value, language) == exactly(value, language)


def test_lua_refuses_input_that_utf8_cannot_hold(daemon):
    assert pure(daemon, "javascript", "emit(input)", input="\ud800").value == "\ud800"
    assert "surrogate" in pure(daemon, "lua", "emit(input)", input="\ud800").message


def test_a_key_with_a_backslash_is_not_mistaken_for_an_escaped_one(daemon):
    keys = ["\\", "\n", '"', "\\n", "\0\\", "\0", "a\\", "a\t", '\\":', "plain"]
    value = [{key: {key: '\\":'}} for key in keys * 2]

    assert daemon.run("javascript", "emit(input)", tier="pure", input=value).value == value


def test_an_allocating_loop_prints_nothing(start):
    daemon = start("[tier pure]\nmax_timeout = 1min\ntimeout = 1min\n")
    code = "const a = []; for (let i = 0; i < 2e5; i++) a[i % 5e4] = [i, {i}]; emit(a.length)"

    assert {pure(daemon, "javascript", code).stderr for _ in range(20)} == {""}
