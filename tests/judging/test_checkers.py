"""A checker's verdict is the program's, and its own failure never is, in each interpreter."""

import pytest

CASE = {"stdin": "in", "expected": "want"}
PROGRAM = "printf out"
JAVASCRIPT = {
    "accepted": [
        """const read = (name) => require('fs').readFileSync(name, 'utf8');
        process.exit(process.argv.slice(2).map(read).join() === 'in,out,want' ? 0 : 1)""",
        "#!/usr/bin/env node\nimport fs from 'node:fs'; await fs.promises.stat(process.argv[2])",
        "\ufeffconst a = require('assert');\r\nawait a.rejects(Promise.reject(1));\r\n",
        "process.on('uncaughtException', () => process.exit(0)); Promise.reject(1)",
    ],
    "wrong_answer": [
        "process.exit(1)",
        "process.exitCode = 2",
        "require('assert').equal(1, 2)",
        "import assert from 'node:assert'; await 1; assert(false)",
        "(async () => require('assert').fail())()",
    ],
    "checker_error": [
        "null.x",
        "throw 'text'",
        "require('absent')",
        "import a from 'absent'; a()",
        "await 1; null.x",
        "Promise.reject(new Error('x'))",
        "setTimeout(() => null.x)",
        "function f() { return f() + 1 } f()",
    ],
    "refused": ["if (", "import a from 'b'; let = = 1"],
}
IN_A_THREAD = "import sys, threading\ndef main(): {}\nthreading.Thread(target=main).start()"
CHECKERS = {
    "python": {
        "accepted": [
            "import sys; assert [open(f).read() for f in sys.argv[1:]] == ['in', 'out', 'want']",
            "\ufeffimport sys\r\nassert 'é'\r\n",
            IN_A_THREAD.format("sys.exit()"),
        ],
        "wrong_answer": [
            "exit(1)",
            "exit(2)",
            "exit('too long')",
            "assert 1 == 2",
            IN_A_THREAD.format("assert 1 == 2"),
            IN_A_THREAD.format("sys.exit(1)"),
        ],
        "checker_error": [
            "1 / 0",
            "import absent",
            "import os; os.environ.clear(); int('x')",
            IN_A_THREAD.format("1 / 0"),
        ],
        "refused": ["def f(:", "return 1"],
    },
    "ruby": {
        "accepted": [
            "exit(ARGV.map { File.read(_1) } == %w[in out want])",
            "\ufeffp 1\r\n__END__\r\n(",
        ],
        "wrong_answer": [
            "exit 1",
            "abort 'too long'",
            "class AssertionError < StandardError; end; raise AssertionError",
        ],
        "checker_error": [
            "nil.x",
            "require 'absent'",
            "nil.x\n__END__\n",
            "Thread.new { nil.x }; sleep 20",
            "at_exit { nil.x }",
        ],
        "refused": ["def f(", "BEGIN { exit 0 }\nend"],
    },
    "javascript": {**JAVASCRIPT, "accepted": [*JAVASCRIPT["accepted"], "with (Math) return PI"]},
    "typescript": {
        **JAVASCRIPT,
        "accepted": [*JAVASCRIPT["accepted"], "enum A { b }; const n: number = <number>A.b"],
    },
    "lua": {
        "accepted": [
            """local read = function(name) return assert(io.open(name)):read('a') end
            assert(read(arg[1]) .. read(select(2, ...)) .. read(arg[3]) == 'inoutwant')
            assert(#arg == 3 and arg[0] == '/snip/code/main.lua')""",
            "\ufeff#!/usr/bin/lua\r\nassert(not pcall(assert, false))\r\n",
        ],
        "wrong_answer": ["os.exit(1)", "os.exit(false)", "assert(1 == 2)", "assert(nil, 'long')"],
        "checker_error": [
            "error('x')",
            "error({})",
            "pcall(assert, false) local x = nil + 1",
            "assert(io.open('absent'))",
            "local function f() return f() + 1 end f()",
        ],
        "refused": ["if then"],
    },
    "shell": {
        "accepted": ['[ "$(cat "$@")" = inoutwant ]', "shopt -s extglob\n: @(a|b)"],
        "wrong_answer": ['cmp "$2" "$3"'],
        "checker_error": ["absent", 'if [ "$(absent)" = 1 ]; then exit 0; fi; exit 1'],
        "refused": ["if then"],
    },
    "sql": {"checker_error": ["select 1;"]},
}  # fmt: skip


def checkers(*kinds):
    return [
        pytest.param(language, kind, code, id=f"{language}-{kind}-{number}")
        for language, table in CHECKERS.items()
        for kind in kinds
        for number, code in enumerate(table.get(kind, []))
    ]


def judge(daemon, language, code):
    return daemon.shell(PROGRAM, cases=[CASE], checker={"language": language, "code": code})


@pytest.mark.parametrize("language, verdict, code", checkers("accepted", "wrong_answer"))
def test_a_checker_gives_its_verdict(daemon, language, verdict, code):
    result = judge(daemon, language, code)

    assert result.cases[0]["verdict"] == verdict and "fault" not in result, result


@pytest.mark.parametrize("language, verdict, code", checkers("checker_error"))
def test_a_checkers_crash_is_not_the_programs_fault(daemon, language, verdict, code):
    result = judge(daemon, language, code)

    assert (result.cases[0]["verdict"], result.get("fault")) == (verdict, "checker"), result
    assert result.cases[0]["checker"]["stderr"]


@pytest.mark.parametrize("language, _, code", checkers("refused"))
def test_a_checker_that_does_not_parse_is_refused(daemon, language, _, code):
    error = judge(daemon, language, code).error

    assert error.code == "bad_request" and "checker" in error.message


@pytest.mark.parametrize("language", ["python", "ruby", "javascript", "typescript", "lua"])
def test_the_same_crash_in_a_program_ends_as_ever(daemon, language):
    result = daemon.run(language, CHECKERS[language]["checker_error"][0], cases=[CASE])

    assert (result.cases[0]["verdict"], result.cases[0]["exit_code"]) == ("error", 1)
