"""What every runner promises, whatever its language."""

import time

import pytest
from bare import assert_as_bare
from harness import SLOW, encode

PRINT_ARGUMENTS = {
    "python": "import sys; print(sys.argv)",
    "javascript": "console.log(JSON.stringify(process.argv.slice(1)))",
    "typescript": "console.log(JSON.stringify([process.argv.slice(1), Bun.argv.slice(1)]))",
    "ruby": "p $0, __FILE__, ARGV",
    "shell": 'printf "[%s]" "$0" "$@"',
    "lua": "print(arg[0], ...)",
}
PRINT_HOUR_AND_VARIABLE = {
    "python": "import os, time; print(time.localtime(0).tm_hour, os.environ['WORD'])",
    "javascript": "console.log(new Date(0).getHours(), process.env.WORD)",
    "typescript": "console.log(new Date(0).getHours(), process.env.WORD)",
    "ruby": "puts \"#{Time.at(0).hour} #{ENV['WORD']}\"",
    "shell": "printf '%(%-H)T %s\\n' 0 \"$WORD\"",
    "lua": "print(os.date('*t', 0).hour .. ' ' .. os.getenv('WORD'))",
}
PRINT_THEN_SPIN = {
    "python": "print('so far', end='')\nwhile True: pass",
    "javascript": "process.stdout.write('so far'); for (;;);",
    "typescript": "process.stdout.write('so far'); for (;;);",
    "ruby": "print 'so far'; loop {}",
    "shell": "printf 'so far'; while :; do :; done",
    "lua": "io.write('so far') while true do end",
}
PRINT_OWN_MAPPINGS = {
    "python": "print(open('/proc/self/maps').read())",
    "javascript": "console.log(require('fs').readFileSync('/proc/self/maps', 'utf8'))",
    "typescript": "console.log(require('fs').readFileSync('/proc/self/maps', 'utf8'))",
    "ruby": "puts File.read('/proc/self/maps')",
    "shell": "cat /proc/$$/maps; true",
    "lua": "print(io.open('/proc/self/maps'):read('a'))",
}
IMPORT_NEIGHBOUR = {
    "python": ("near.py", "word = 'found'", "import near; print(near.word)"),
    "javascript": ("near.js", "exports.word = 'found'", "console.log(require('./near').word)"),
    "typescript": (
        "near.ts", "export const word = 'found'", "import {word} from './near'; console.log(word)"
    ),
    "ruby": ("near.rb", "WORD = 'found'", "require_relative 'near'; require 'near'; puts WORD"),
    "shell": ("near.sh", "word=found", ". ./near.sh; echo $word"),
    "lua": ("near.lua", "return 'found'", "print((require 'near'))"),
}  # fmt: skip
LANGUAGES = list(PRINT_ARGUMENTS)
# Only a program that was started again has the request's variables in /proc/self/environ.
PRINT_FIRST_ENVIRONMENT = {
    "python": "import os; print(os.environ['WORD'], open('/proc/self/environ').read())",
    "javascript": "console.log(process.env.WORD, "
    "require('fs').readFileSync('/proc/self/environ', 'utf8'))",
    "ruby": "print ENV['WORD'], ' ', File.read('/proc/self/environ')",
}
PRINT_CHILDS_VARIABLE = [
    ("python", "import os, subprocess; subprocess.run(['printenv', 'WORD'])"),
    ("javascript", "require('child_process').execSync('printenv WORD', {stdio: 'inherit'})"),
    ("typescript", "require('child_process').execSync('printenv WORD', {stdio: 'inherit'})"),
    ("typescript", "Bun.spawnSync(['printenv', 'WORD'], {stdout: 'inherit'})"),
    ("ruby", "system 'printenv', 'WORD'"),
    ("shell", "printenv WORD"),
    ("lua", "os.execute('printenv WORD')"),
]
# For TZ, a runner starts its interpreter again; every promise holds on that path too.
both_paths = pytest.mark.parametrize("env", [{}, {"TZ": "UTC"}], ids=["parked", "restarted"])


@both_paths
@pytest.mark.parametrize("language", LANGUAGES)
def test_arguments_arrive_untouched(daemon, language, env):
    args = ["a b", "", "--help", "-e", "é'\"$x\n"]

    assert_as_bare(daemon, language, PRINT_ARGUMENTS[language], args=args, env=env)


@pytest.mark.parametrize("language", LANGUAGES)
def test_variables_take_effect(daemon, language):
    env = {"TZ": "Asia/Tokyo", "WORD": "a=b é"}

    assert daemon.run(language, PRINT_HOUR_AND_VARIABLE[language], env=env).stdout == "9 a=b é\n"


@pytest.mark.parametrize("language", PRINT_FIRST_ENVIRONMENT)
def test_only_a_variable_that_matters_at_start_restarts_the_interpreter(daemon, language):
    code = PRINT_FIRST_ENVIRONMENT[language]

    kept = daemon.run(language, code, env={"WORD": "x"}).stdout
    assert kept.startswith("x ") and "WORD=x" not in kept
    for name in "TZ", "LC_ALL", "HOME", "GLIBC_TUNABLES", "https_proxy", "USER":
        assert "WORD=x" in daemon.run(language, code, env={"WORD": "x", name: "C"}).stdout, name


def test_a_variable_reaches_a_bun_that_is_not_started_again(daemon):
    assert_as_bare(daemon, "typescript", "console.log(process.env.WORD)", env={"WORD": "a=b é"})


@pytest.mark.parametrize("language, code", PRINT_CHILDS_VARIABLE)
def test_child_processes_see_the_variables(daemon, language, code):
    assert daemon.run(language, code, env={"WORD": "a=b é"}).stdout == "a=b é\n"


def test_a_variable_that_policys_own_script_has_read_takes_effect(start, folder):
    (folder / "first.js").write_text("globalThis.word = process.env.WORD")
    daemon = start(
        f"[language javascript]\nmounts = {folder}\nenv += NODE_OPTIONS=--require={folder}/first.js"
    )

    assert daemon.run("javascript", "console.log(word)", env={"WORD": "x"}).stdout == "x\n"


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_loaders_variables_take_effect(daemon, language):
    code = PRINT_OWN_MAPPINGS[language]

    assert "libcjson" in daemon.run(language, code, env={"LD_PRELOAD": "libcjson.so.1"}).stdout
    assert "libcjson" not in daemon.run(language, code).stdout


@pytest.mark.parametrize(
    "language, env, code",
    [
        ("python", {"PYTHONHASHSEED": "7"}, "print(hash('a'))"),
        ("python", {"PYTHONOPTIMIZE": "1"}, "assert False; print(__debug__)"),
        ("python", {"PYTHONPATH": "/opt/x"}, "import sys; print(sys.path[1:])"),
        ("python", {"PYTHONSAFEPATH": "1"}, "import sys; print(sys.path)"),
        ("python", {"PYTHONDEVMODE": "1"}, "print('no warnings')"),
        ("javascript", {"NODE_OPTIONS": "--title=mine"}, "console.log(process.title)"),
        ("javascript", {"LANG": "de_DE.UTF-8"}, "console.log(1234.5.toLocaleString())"),
        ("typescript", {"NODE_ENV": "production"}, "console.log(process.env.NODE_ENV)"),
        ("ruby", {"RUBYOPT": "-w -rset"}, "p Set[1], $VERBOSE"),
        ("ruby", {"LANG": "C"}, "p Encoding.default_external"),
    ],
)  # fmt: skip
def test_variables_that_matter_only_at_start_take_effect(daemon, language, env, code):
    assert_as_bare(daemon, language, code, env=env)


@pytest.mark.parametrize("language", LANGUAGES)
def test_unflushed_output_survives_a_kill(daemon, language):
    with daemon.connect() as connection:
        connection.send(id=1, language=language, code=PRINT_THEN_SPIN[language], stream=True)
        printed = ""
        while printed != "so far":
            printed += connection.read().data
        connection.send(op="cancel", id=1)
        while "status" not in (last := connection.read()):
            pass

    assert last.status == "cancelled"


@both_paths
@pytest.mark.parametrize("language", LANGUAGES)
def test_imports_resolve_from_the_working_directory(daemon, language, env):
    name, text, code = IMPORT_NEIGHBOUR[language]

    result = daemon.run(language, code, files={name: encode(text.encode())}, env=env)

    assert (result.stdout, result.stderr) == ("found\n", "")


@pytest.mark.parametrize("language", ["javascript", "typescript"])
@pytest.mark.parametrize("write", ["console.log(line)", "process.stdout.write(line + '\\n')"])
def test_a_slow_reader_loses_nothing_at_process_exit(daemon, language, write):
    code = f"const line = 'x'.repeat(99999); for (let i = 0; i < 80; i++) {write}; process.exit(3)"
    size = 0
    with daemon.connect() as connection:
        connection.send(language=language, code=code, stream=True)
        time.sleep(0.4 * SLOW)
        while "status" not in (reply := connection.read()):
            size += len(reply.data)

    assert (size, reply.exit_code) == (8_000_000, 3)
