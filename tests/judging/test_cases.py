"""One program, many inputs."""

import random

import pytest
from harness import AMPLE_MS, encode, wait_until

DOUBLE = "print(int(input()) * 2)"
NOBODY = 65534


def doubles(count):
    return [{"stdin": f"{i}\n", "expected": f"{2 * i}\n"} for i in range(count)]


def verdicts(result):
    return [case["verdict"] for case in result.cases]


def echoed(daemon, pairs, **fields):
    """The cases of a program that prints the first of each pair, where the second is expected."""
    cases = [{"stdin_base64": encode(a), "expected_base64": encode(b)} for a, b in pairs]
    return daemon.shell("exec cat", cases=cases, **fields).cases


def checker(code):
    return {"language": "python", "code": "import sys\n" + code}


def test_each_case_has_its_verdict_in_order(daemon):
    code = """
import os, sys, time
word = input()
if word == "exit": sys.exit(3)
if word == "crash": os.abort()
if word == "slow": time.sleep(100)
if word == "fat": x = b"x" * (300 << 20)
print(word, *sys.argv[1:])
"""
    cases = [{"stdin": word, "expected": "ok all"} for word in "slow ok no exit crash fat".split()]
    cases += [{"stdin": "free"}, {"stdin": "a", "args": ["own"], "expected": "a all own"}]

    result = daemon.python(code, cases=cases, args=["all"], timeout_ms=2 * AMPLE_MS, memory_mb=64)

    assert verdicts(result) == [
        "timeout", "accepted", "wrong_answer", "error", "signal", "memory_limit", "accepted",
        "accepted",
    ]  # fmt: skip
    assert (result.status, result.exit_code, result.passed) == ("error", 1, 3)
    assert result.cases[2]["difference"] == {"line": 1, "expected": "ok all", "got": "no all"}
    assert result.cases[3]["exit_code"] == 3 and result.cases[6]["stdout"] == "free all\n"
    assert "fault" not in result and "compile" not in result


@pytest.mark.large
def test_a_request_holds_ten_thousand_cases(daemon):
    result = daemon.run("lua", "print(io.read('n') * 2)", cases=doubles(10000))

    assert (result.status, result.exit_code, result.passed) == ("ok", 0, 10000)
    assert result.cases[9999]["stdout"] == "19998\n"


def lines_of(text):
    lines = [line.rstrip(b" \t\r") for line in text.split(b"\n")]
    while lines and not lines[-1]:
        lines.pop()
    return lines


@pytest.mark.parametrize(
    "compare, model", [("lines", lines_of), ("exact", bytes), ("tokens", bytes.split)]
)
def test_comparing_agrees_with_a_model(daemon, compare, model):
    dice = random.Random(compare)
    parts = [b"a", b"b", b"\0", b"\xff", b" ", b"\t", b"\n", b"\n", b"\r\n"]
    pairs = []
    for _ in range(200):
        first = dice.choices(parts, k=dice.randrange(7))
        second = list(first)
        for _ in range(dice.randrange(3)):
            at = dice.randrange(len(second) + 1)
            second[at : at + dice.randrange(2)] = dice.choices(parts, k=dice.randrange(2))
        pairs.append((b"".join(first), b"".join(second)))

    cases = echoed(daemon, pairs, compare=compare)

    wrong = [p for p, c in zip(pairs, cases) if ("difference" in c) == (model(p[0]) == model(p[1]))]
    assert wrong == []
    assert {case["verdict"] for case in cases} == {"accepted", "wrong_answer"}


@pytest.mark.parametrize(
    "tolerance, near, far",
    [
        (
            1e-6,
            ["0.100001 0.1", "1000000.9 1000000", "1e3 1000", "-0.0 0", "nan nan", "+.5 0.5"],
            ["0.100002 0.1", "nan 1", "inf 1e4000", "0x10 16", "1.0x 1.0", "YES yes", "1e 1"],
        ),
        (0, ["1.0 1", "007 7"], ["1.000000001 1", f"{10**30 + 1} {10**30}"]),
    ],
)
def test_numbers_may_differ_by_the_tolerance(daemon, tolerance, near, far):
    pairs = [text.encode().split() for text in near + far]

    cases = echoed(daemon, pairs, compare="tokens", tolerance=tolerance)

    assert [c["verdict"] == "accepted" for c in cases] == [True] * len(near) + [False] * len(far)


def test_a_difference_names_the_line_and_what_had_ended(daemon):
    long = b"x" * 500
    pairs = [(b"1\n2\n", b"1\n2\n3\n"), (b"1\n2\n", b"1\n"), (long + b"a" + long, long + b"b")]

    short, more, far = [case["difference"] for case in echoed(daemon, pairs)]

    assert short == {"line": 3, "expected": "3", "got": None}
    assert more == {"line": 2, "expected": None, "got": "2"}
    assert far["expected"].endswith("xb") and "xax" in far["got"] and len(far["got"]) <= 120


def test_long_output_is_cut_in_the_result_but_compared_whole(daemon):
    whole = "".join(f"{i}\n" for i in range(1, 700001))
    cases = [{"expected": whole}, {"expected": whole.replace("\n350000\n", "\n350001\n")}]

    right, wrong = daemon.shell("seq 700000", cases=cases).cases

    assert right["verdict"] == "accepted" and right["truncated"] == {"stdout": len(whole)}
    assert wrong["difference"] == {"line": 350000, "expected": "350001", "got": "350000"}
    assert len(right["stdout"]) <= 1 << 20 and "denials" not in right


def test_endless_output_is_stopped(start):
    daemon = start("[defaults]\nmax_stream = 3M\nmax_files_size = 2M\n")

    compared = daemon.shell("yes", cases=[{"expected": "y"}])
    checked = daemon.shell("yes", cases=[{}], checker=checker(""))

    assert verdicts(compared) == verdicts(checked) == ["output_limit"]
    assert "3 MiB" in compared.cases[0]["message"] and "2 MiB" in checked.cases[0]["message"]


def test_cases_after_the_first_failure_are_skipped_whichever_ended_first(daemon):
    cases = [{"args": ["0", "0"]}, {"args": ["0.5", "1"]}, {"args": ["0", "2"]}, *doubles(50)]

    result = daemon.shell('sleep "${1:-0}"; exit "$2"', cases=cases, stop_on_failure=True)

    assert verdicts(result) == ["accepted", "error"] + ["skipped"] * 51


def test_cases_run_side_by_side_and_a_cancel_ends_them_all(start):
    daemon = start()
    with daemon.connect() as connection:
        cases = [{"args": ["0"]}] + [{"args": ["100"]}] * 500
        connection.send(id=1, language="shell", code="sleep $1", cases=cases, stream=True)
        assert connection.read() == {"id": 1, "event": "case", "index": 0, "verdict": "accepted"}
        wait_until(lambda: daemon.ask(op="status").running >= 4, "four cases at once")
        result = connection.ask(op="cancel", id=1)

    assert (result.status, result.passed) == ("cancelled", 1)
    assert verdicts(result)[1:] == ["skipped"] * 500
    wait_until(lambda: daemon.ask(op="status").runs == [], "the cases to end")


def test_many_requests_with_cases_do_not_overfill_a_small_queue(start):
    daemon = start("[daemon]\nqueue_per_slot = 8\n[user 65534]\ntiers = read-only\nrun_quota = 2\n")
    with daemon.connect(uid=NOBODY) as connection:
        for number in range(12):
            connection.send(id=number, language="python", code=DOUBLE, cases=doubles(20))

        assert [connection.read().passed for _ in range(12)] == [20] * 12


def test_no_case_finds_the_answer_or_anything_of_another(daemon):
    places = "/snip/files /snip/home /snip/code /tmp /var/tmp /dev/shm /mnt"
    code = f"""
grep -rls "hidden""answer" {places} /proc/$$/environ /proc/$$/cmdline
for place in {places}; do cat $place/left 2>/dev/null; echo x > $place/left; done
cat given; echo spoiled > given
"""
    cases = [{"expected": "hiddenanswer"}] * 12

    result = daemon.shell(code, cases=cases, files={"given": encode(b"fresh")})

    assert {case["stdout"] for case in result.cases} == {"fresh"}


def test_cases_are_refused_a_writable_workspace(daemon, folder):
    (folder / "a").write_text("shared")
    fields = {"workspace": str(folder), "cases": [{"expected": "shared"}]}

    assert daemon.shell("cat a", **fields).passed == 1
    assert "writable" in daemon.shell("cat a", tier="workspace-write", **fields).error.message


def test_a_checker_gets_three_files_in_a_sandbox_of_its_own(daemon):
    code = """
import os
given, got, wanted = (open(name).read() for name in sys.argv[1:])
assert not os.path.exists("/tmp/planted") and wanted == "w" and open("key").read() == "k"
print("saw", got.strip())
sys.exit(int(given))
"""
    cases = [{"stdin": str(number), "expected": "w"} for number in (0, 1, 2)]
    own = {**checker(code), "files": {"key": encode(b"k")}}

    result = daemon.shell("touch /tmp/planted; ls; echo hi", cases=cases, checker=own)

    assert verdicts(result) == ["accepted", "wrong_answer", "wrong_answer"]
    assert result.cases[0]["checker"]["stdout"] == "saw hi\n" and "fault" not in result


@pytest.mark.parametrize("code", ["sys.exit(3)", "import os; os.abort()"])
def test_a_checker_that_fails_is_not_the_programs_fault(daemon, code):
    result = daemon.python(DOUBLE, cases=doubles(1), checker=checker(code))

    assert verdicts(result) == ["checker_error"]
    assert (result.fault, result.exit_code, result.cases[0]["status"]) == ("checker", 125, "ok")


@pytest.mark.parametrize(
    "fields, code, words",
    [
        ({"cases": []}, "bad_request", "cases is empty"),
        ({"cases": {}}, "bad_request", "array"),
        ({"cases": [{}] * 10001}, "too_large", "10000"),
        ({"cases": [{}, "x"]}, "bad_request", "cases[1]: it must be an object"),
        ({"cases": [{"expect": ""}]}, "bad_request", "cases[0]: unknown field 'expect'"),
        ({"cases": [{"code": ""}]}, "bad_request", "no field 'code'"),
        ({"cases": [{"expected": 5}]}, "bad_request", "expected must be a string"),
        ({"cases": [{"stdin": "", "stdin_base64": ""}]}, "bad_request", "not both"),
        ({"expected": "1"}, "bad_request", "no field 'expected'"),
        ({"compare": "exact"}, "bad_request", "compare needs cases"),
        ({"cases": [{}], "compare": "fuzzy"}, "bad_request", "lines, exact or tokens"),
        ({"cases": [{}], "tolerance": 0.1}, "bad_request", "tokens"),
        ({"cases": [{}], "compare": "tokens", "tolerance": -1}, "bad_request", "from 0"),
        ({"cases": [{}], "compare": "exact", "checker": checker("")}, "bad_request", "not both"),
        ({"cases": [{}], "checker": {"language": "python"}}, "bad_request", "checker: code"),
        ({"cases": [{}], "checker": {"language": "x", "code": ""}}, "unknown_language", "checker"),
        ({"cases": [{}], "stdin": "x"}, "bad_request", "stdin cannot go with cases"),
        ({"cases": [{}], "session": "s"}, "bad_request", "session cannot go with cases"),
        ({"cases": [{}], "timeout_ms": 10**9}, "bad_request", "timeout_ms"),
        ({"buffered": "yes"}, "bad_request", "true or false"),
    ],
)
def test_bad_cases_are_refused_by_name(daemon, fields, code, words):
    error = daemon.python("", **fields).error

    assert error.code == code and words in error.message


def test_a_case_too_large_for_the_checker_is_refused_before_any_runs(start):
    daemon = start("[defaults]\nmax_files_size = 1K\n")

    error = daemon.python("", cases=[{}, {"stdin": "x" * 2000}], checker=checker("")).error

    assert error.code == "too_large" and "cases[1]" in error.message
    wait_until(daemon.audit, "the record")
    assert [record.status for record in daemon.audit()] == ["too_large"]


def test_only_a_field_that_a_case_has_is_suggested_for_it(daemon):
    def refusal(field):
        return daemon.python("", cases=[{field: ""}]).error.message

    assert refusal("output") == "cases[0]: unknown field 'output'"
    assert refusal("expect").endswith("did you mean 'expected'?")
