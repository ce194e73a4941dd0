"""snip-http's /run_code, for what is compiled and for tests."""

import pytest
from agents.gateway import Gateway
from harness import encode

PROGRAMS = {
    "cpp": '#include <iostream>\nint main() { int n; std::cin >> n; std::cout << n * 2; }',
    "go": 'package main\nimport "fmt"\nfunc main() { var n int; fmt.Scan(&n); fmt.Print(n * 2) }',
    "rust": 'fn main() { print!("{}", 2 * std::io::stdin().lines().next().unwrap().unwrap()'
    ".parse::<i32>().unwrap()); }",
    "java": "public class Main { public static void main(String[] args) {"
    " System.out.print(2 * new java.util.Scanner(System.in).nextInt()); } }",
}
GO_TEST = """package main
import "testing"
func main() {}
func TestSum(t *testing.T) { println("noise"); if 1 + 1 != %s { t.Error("no sum") } }
"""
PYTEST = """import os
from main import double

def test_double(factor):
    assert os.path.exists(os.path.dirname(__file__) + "/conftest.py")
    assert double(factor) == %d
"""
PROJECT = {
    "main.py": encode(b"def double(n): return 2 * n"),
    "conftest.py": encode(b"import pytest\n@pytest.fixture\ndef factor(): return 21"),
    "test_other.py": encode(b"def test_not_asked_for(): assert False"),
    "argparse.py": encode(b"raise SystemExit('this is not for pytest itself')"),
}


@pytest.fixture(scope="module")
def gateway(daemon):
    with Gateway(daemon) as started:
        yield started


@pytest.mark.parametrize("language", PROGRAMS)
def test_a_compiled_program_has_both_results(gateway, language):
    _, reply = gateway.run_code(language, PROGRAMS[language], stdin="21", compile_timeout=60)

    assert (reply.status, reply.run_result["stdout"]) == ("Success", "42")
    assert reply.compile_result.pop("execution_time") >= 0
    assert reply.compile_result == {
        "status": "Finished", "return_code": 0, "stdout": "", "stderr": "",
    }  # fmt: skip


def test_a_program_that_does_not_compile_has_no_run_result(gateway):
    _, reply = gateway.run_code("cpp", "int main() { return unheard_of; }")

    assert (reply.status, reply.run_result) == ("Failed", None)
    assert (reply.compile_result["status"], reply.compile_result["return_code"]) == ("Finished", 1)
    assert "unheard_of" in reply.compile_result["stderr"]


def test_compile_timeout_binds_the_compiler_alone(start):
    policy = "[language slow]\nextensions = slow\ncompile = bash {file}\ncommand = {program}\n"
    with Gateway(start(policy + "max_compile_timeout = 40s\n")) as gateway:
        _, late = gateway.run_code("slow", "sleep 3000", compile_timeout=0.2)
        _, lowered = gateway.run_code("slow", "exit 1", compile_timeout=3000)
        _, plain = gateway.run_code("bash", "sleep 0.1", compile_timeout=0)

    assert (late.status, late.run_result) == ("Failed", None)
    assert late.compile_result["status"] == "TimeLimitExceeded"
    assert late.compile_result["return_code"] is None
    assert lowered.message.startswith("compile_timeout was lowered to 40 s")
    assert (plain.status, plain.compile_result) == ("Success", None)


@pytest.mark.parametrize("expected, status, stream, words", [
    ("2", "Success", "stdout", "ok  \tcommand-line-arguments\t"),
    ("3", "Failed", "stdout", "no sum"),
    ("unheard_of", "Failed", "stderr", "undefined: unheard_of"),
])  # fmt: skip
def test_go_test_runs_the_tests_even_beside_a_main(gateway, expected, status, stream, words):
    _, reply = gateway.run_code("go_test", GO_TEST % expected, compile_timeout=60)

    assert (reply.status, reply.compile_result) == (status, None)
    assert reply.run_result["status"] == "Finished" and words in reply.run_result[stream]


@pytest.mark.parametrize("code, status, return_code, words", [
    (PYTEST % 42, "Success", 0, " 1 passed in "),
    (PYTEST % 41, "Failed", 1, "assert 42 == 41"),
    ("pass", "Failed", 5, "no tests ran"),
], ids=["pass", "fail", "none"])  # fmt: skip
def test_pytest_runs_the_code_as_one_file_of_tests(gateway, code, status, return_code, words):
    _, reply = gateway.run_code("pytest", code, files=PROJECT)

    assert (reply.status, reply.run_result["return_code"]) == (status, return_code)
    assert words in reply.run_result["stdout"]


def test_a_policy_that_defines_one_of_its_names_keeps_it(start):
    policy = "[language pytest]\nextensions = own\ncommand = cat {file}\n"
    with Gateway(start(policy)) as gateway:
        assert gateway.run_code("pytest", "own")[1].run_result["stdout"] == "own"
