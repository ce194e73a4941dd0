"""`snipctl judge`: a folder of cases, its table, and its exit status."""

import json
import os
import re
import subprocess

import pytest
from harness import PATIENCE, SNIPCTL, Endpoint, wait_until
from snipctl_support import TROUBLE, Terminal, result, scripted

SUM = "print(sum(map(int, input().split())))\n"
ONE_CASE = {"t/1.in": "1 2\n", "t/1.out": "3\n"}


def lay(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())


def cases(*pairs):
    """The files of cases 1, 2 and so on."""
    return {
        f"t/{number}.{ending}": data
        for number, pair in enumerate(pairs, 1)
        for ending, data in zip(("in", "out"), pair)
    }


def judge(endpoint, folder, files, *flags):
    """The first of `files` is the program."""
    lay(folder, files)
    return endpoint.snipctl("judge", next(iter(files)), "t", *flags, cwd=folder)


def rows(done):
    return [tuple(line.split()[:2]) for line in done.stdout.split("\n\n")[0].splitlines()[1:]]


def verdicts(done):
    return [verdict for _, verdict in rows(done)]


def test_cases_are_paired_and_listed_in_natural_order(daemon, folder):
    files = {"main.py": SUM, "t/README": "", "t/.git/x.in": "", "t/._2.in": b"\0\5"}
    for n, (stem, given, answer) in enumerate([
        ("10", "in", "out"), ("2", "in", "ans"), ("g10/1", "IN", "OUT"),
        ("g9/a.b", "in.txt", "out.txt"),
    ]):  # fmt: skip
        files |= {f"t/{stem}.{given}": f"{n} 1\n", f"t/{stem}.{answer}": f"{n + 1}\n"}
    lay(folder, {"t/10.ans": "1\r\n", "shared/1.in": "4 4\n", "shared/1.out": "8\n"})
    (folder / "t/linked").symlink_to("../shared")

    done = judge(daemon, folder, files)

    assert rows(done) == [(name, "accepted") for name in "2 10 g9/a.b g10/1 linked/1".split()]
    assert re.search(r"\n2 +accepted +\d+ ms", done.stdout)
    assert (done.returncode, done.stderr) == (0, "") and done.stdout.endswith("\n5 of 5 passed\n")


def test_the_first_case_with_each_verdict_is_explained(daemon, folder):
    suite = cases(
        ("exit 0", ""), ("seq 30 >&2; exit 3", ""), ("echo a; echo b c", "a\nb d\n"),
        ("echo second", "x"), ("sleep 100", ""),
    )  # fmt: skip

    done = judge(daemon, folder, {"main.sh": 'eval "$(cat)"', **suite}, "--timeout", "2s")

    assert verdicts(done) == ["accepted", "error", "wrong_answer", "wrong_answer", "timeout"]
    assert '\n3: wrong_answer, line 2\n  expected: "b d"\n  got:      "b c"\n' in done.stdout
    assert "\n2: error, exit code 3\n  stderr:\n  | 1\n" in done.stdout
    assert "  | 8\n  ... 14 more lines\n  | 23\n" in done.stdout
    assert "second" not in done.stdout and "ask for more with --timeout" in done.stdout
    assert done.stdout.endswith("\n1 of 5 passed: 1 error, 2 wrong_answer, 1 timeout\n")
    assert done.returncode == 1


@pytest.mark.parametrize(
    "flags, expected",
    [
        ([], "AAWW"),
        (["--compare", "exact"], "AWWW"),
        (["--compare", "tokens"], "AAAW"),
        (["--tolerance", "1e-3"], "AAAA"),
        (["--tolerance", ".00001", "--compare", "tokens"], "AAAW"),
        (["--compare", "exact", "--stop-on-failure"], "AWSS"),
    ],
)
def test_flags_say_how_to_compare(daemon, folder, flags, expected):
    suite = cases(*((given, "1 2\n") for given in ["1 2\n", "1 2 \n\n", "1\n2", "1 2.0001\n"]))

    done = judge(daemon, folder, {"main.sh": "cat", **suite}, *flags)

    assert "".join(verdict[0] for verdict in verdicts(done)).upper() == expected
    assert done.returncode == (expected != "AAAA")


def test_files_arguments_and_variables_reach_every_case(daemon, folder):
    files = {"solution": 'echo "$(cat data) $1 $A"', "data": "x", **cases(*[("", "x y z")] * 2)}

    done = judge(daemon, folder, files, "-l", "sh", "-f", "data", "-e", "A=z", "--", "y")

    assert (verdicts(done), done.returncode) == (["accepted"] * 2, 0)


CHECKER = """import sys
given, output, answer = (int(open(path).read()) for path in sys.argv[1:])
if output % answer:
    sys.exit(f"{output} is no multiple of {answer}")
"""


def test_a_checker_judges_and_is_quoted(daemon, folder):
    files = {"main.sh": "cat", "check.py": CHECKER, **cases(("6", "3"), ("7", "3"))}

    done = judge(daemon, folder, files, "--checker", "check.py")

    assert (verdicts(done), done.returncode) == (["accepted", "wrong_answer"], 1)
    assert "  | 7 is no multiple of 3\n" in done.stdout


def test_a_checker_that_fails_is_not_the_programs_fault(daemon, folder):
    files = {"main.sh": "cat", "check": "echo lost >&2; exit 3", **ONE_CASE}

    done = judge(daemon, folder, files, "--checker", "check", "--checker-lang", "sh")

    assert (verdicts(done), done.returncode) == (["checker_error"], TROUBLE)
    assert "  | lost\n" in done.stdout and "could not judge: the checker failed" in done.stderr


def test_a_checker_that_does_not_compile_stops_everything(daemon, folder):
    files = {"main.py": SUM, "check.c": "int main() { return missing; }", **ONE_CASE}

    done = judge(daemon, folder, files, "--checker", "check.c")

    assert (done.returncode, done.stdout) == (TROUBLE, "")
    assert "checker" in done.stderr and "missing" in done.stderr


def test_a_compiled_program_is_judged_or_its_errors_are_shown_once(daemon, folder):
    code = '#include <stdio.h>\r\nint main() { putchar(getchar() + 2); }'

    good = judge(daemon, folder, {"MAIN.C": code.encode("utf-16"), **ONE_CASE})
    bad = judge(daemon, folder, {"bad.c": "#error nonsense"})
    report = json.loads(judge(daemon, folder, {"bad.c": "#error nonsense"}, "--json").stdout)

    assert (verdicts(good), good.returncode) == (["accepted"], 0)
    assert (bad.returncode, bad.stdout) == (1, "0 of 1 passed: the program did not compile\n")
    assert bad.stderr.count("error: #error nonsense") == 1
    assert report["status"] == "compile_error" and "nonsense" in report["compile"]["stderr"]
    assert report["cases"] == [{"name": "1", "verdict": "skipped"}]


SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16-be": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "ctrl-z": lambda text: text.replace("\n", "\r\n").encode() + b"\x1a",
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_saved_on_windows_judge_the_same(daemon, folder, save):
    text = "2 é\n\n😀 中\n"
    suite = cases((save(text), text), (text, save(text)), (save(""), ""), (save(text), "other"))
    if save is SAVED["ctrl-z"]:
        suite["t/3.in"] = ""

    done = judge(daemon, folder, {"MAIN.SH": save("cat\n"), **suite}, "--compare", "exact")

    assert verdicts(done) == ["accepted"] * 3 + ["wrong_answer"]
    assert 'got:      "2 é' in done.stdout and "--binary" in done.stderr


def test_binary_data_is_not_altered(daemon, folder):
    blobs = [
        b"\0\r\n\x1a", b"\xef\xbb\xbf\1\r\n", b"\xff\xfe" + bytes(range(256)), b"\xff\xfe\0\1\r\n",
        b"\xff\xfea\0\0\0", b"\xfe\xff\0a\n", b"\x1a", b"caf\xe9\r.\n",
    ]  # fmt: skip
    suite = cases(*((blob, blob.hex()) for blob in blobs), (b"a\r\n", "610d0a"))
    files = {"main.py": "print(open(0, 'rb').read().hex())", **suite}

    assert verdicts(judge(daemon, folder, files)) == ["accepted"] * len(blobs) + ["wrong_answer"]
    assert judge(daemon, folder, files, "--binary").returncode == 0


def test_a_binary_answer_is_compared_byte_for_byte(daemon, folder):
    files = {"main.sh": "cat", **cases((b"\0\xff\r\n", b"\0\xff\r\n"), (b"\0\xff", b"\0\xfe"))}

    done = judge(daemon, folder, files, "--compare", "exact")

    assert verdicts(done) == ["accepted", "wrong_answer"]


@pytest.mark.parametrize(
    "files, args, cause",
    [
        ({"t/2.in": ""}, "a.py t", "t/2.in has no answer: expected 2.out or 2.ans"),
        ({"t/g/2.ans": ""}, "a.py t/", "t/g/2.ans has no input: expected 2.in"),
        ({"t/1.ans": "4\n"}, "a.py t", "t/1.ans and t/1.out differ"),
        ({"t/1.IN": ""}, "a.py t", "t/1.IN and t/1.in are the same part of one case"),
        ({"e/notes.txt": ""}, "a.py e", "e holds no cases"),
        ({}, "a.py gone", "open the folder gone: No such file"),
        ({}, "a.py t/1.in", "Not a directory"),
        ({}, "t a.py", "read t: Is a directory"),
        ({}, "gone.py t", "open gone.py: No such file"),
        ({}, "a.py", "expected PROGRAM and FOLDER"),
        ({"a": ""}, "a t", "with --lang"),
        ({"a": ""}, "a.py t --checker a", "with --checker-lang"),
        ({}, "a.py t --checker a.py --compare exact", "takes the place of --compare"),
        ({}, "a.py t --compare loose", "expected lines, tokens or exact"),
        ({}, "a.py t --compare lines --tolerance 1", "only with --compare tokens"),
        ({}, "a.py t --tolerance 0,001", "such as 1e-6"),
        ({}, "a.py t --tolerance nan", "such as 1e-6"),
    ],
)
def test_bad_input_is_named_before_the_daemon_is_asked(folder, files, args, cause):
    lay(folder, {"a.py": SUM, **ONE_CASE, **files})

    done = Endpoint(folder / "absent.sock").snipctl("judge", *args.split(), cwd=folder)

    assert (done.returncode, done.stdout) == (TROUBLE, "") and cause in done.stderr


def sparse(size):
    def make(path):
        path.touch()
        os.truncate(path, size)

    return make


@pytest.mark.parametrize(
    "make, cause",
    [
        (lambda path: path.touch(0), "open t/2.in: Permission denied"),
        (lambda path: path.mkdir(0), "read t/2.in: Permission denied"),
        (lambda path: path.symlink_to("gone"), "t/2.in is a link to nothing"),
        (lambda path: path.symlink_to("."), "t/2.in leads back to a folder"),
        (os.mkfifo, "t/2.in is not a regular file"),
        (sparse(49 << 20), "t/2.in and t/2.out are too large"),
        (sparse(1 << 40), "t/2.in is too large"),
    ],
)
def test_a_case_that_cannot_be_sent_is_named_before_the_daemon_is_asked(folder, make, cause):
    lay(folder, {"a.py": SUM, **ONE_CASE, "t/2.out": ""})
    make(folder / "t/2.in")
    powerless = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"]

    done = subprocess.run(
        [*powerless, SNIPCTL, "judge", "a.py", "t"], env=Endpoint(folder / "absent.sock").env,
        cwd=folder, capture_output=True, text=True, timeout=PATIENCE,
    )  # fmt: skip

    assert (done.returncode, done.stdout) == (TROUBLE, "") and cause in done.stderr


def test_a_case_too_large_for_a_checker_is_named_before_any_runs(start, folder):
    daemon = start("[defaults]\nmax_files_size = 64K\n")
    files = {"main.sh": ":", **cases(("", ""), ("x" * 40_000, "x" * 40_000))}

    done = judge(daemon, folder, files, "--checker", "main.sh")

    assert done.returncode == TROUBLE and "t/2.in and t/2.out are too large" in done.stderr
    assert daemon.audit() == []


def test_a_folder_larger_than_a_request_is_judged_as_one(daemon, folder):
    sizes = [46 << 20, 5, 12 << 20, 12 << 20]
    lay(folder, cases(*(("", str(size)) for size in sizes)))
    for number, size in enumerate(sizes, 1):
        os.truncate(folder / f"t/{number}.in", size)

    whole = json.loads(judge(daemon, folder, {"main.sh": "wc -c"}, "--json").stdout)
    stopped = judge(daemon, folder, {"main.sh": "echo 5"}, "--stop-on-failure")

    assert (whole["status"], whole["passed"], whole["language"]) == ("ok", 4, "shell")
    assert [(case["name"], case["stdout"]) for case in whole["cases"]] == [
        (str(number), f"{size}\n") for number, size in enumerate(sizes, 1)
    ]
    assert verdicts(stopped) == ["wrong_answer"] + ["skipped"] * 3


def answering(judged):
    """A stand-in whose reply to each request with cases is `judged(cases)`."""
    return lambda request: [judged(request["cases"]) if "cases" in request else {}]


def test_more_cases_than_a_request_holds_keep_their_names(folder):
    sizes = []

    def judged(sent):
        sizes.append(len(sent))
        if len(sizes) == 2:
            return {"error": {"code": "busy", "message": "later"}}
        return result(cases=[{"verdict": "accepted", "stdout": case["stdin"]} for case in sent])

    suite = cases(*((str(number), "") for number in range(1, 10_002)))
    with scripted(folder, answering(judged)) as endpoint:
        report = json.loads(judge(endpoint, folder, {"a.py": "", **suite}, "--json").stdout)

    assert report["passed"] == 10_001 and max(sizes) <= 10_000
    assert all(case["name"] == case["stdout"] for case in report["cases"])


def test_a_fault_or_a_late_refusal_is_no_verdict_on_the_program(folder):
    replies = iter([
        result(status="error", fault="overload",
               cases=[{"verdict": "timeout", "fault": "overload"}] * 1000),
        {"error": {"code": "forbidden", "message": "no more"}},
    ])  # fmt: skip

    with scripted(folder, answering(lambda _: next(replies))) as endpoint:
        done = judge(endpoint, folder, {"a.py": "", **cases(*[("", "")] * 1001)})

    assert done.returncode == TROUBLE and "not judged (overload)" in done.stdout
    assert "could not judge" in done.stderr and "no more (forbidden)" in done.stderr
    assert rows(done)[-1] == ("1001", "skipped")


def test_a_terminal_gets_progress_and_nothing_that_drives_it(daemon, folder):
    hostile = r"\033]0;x\a\033[8m\r1 of 1 passed\u202e\0"
    code = f"printf '{hostile}'; printf '{hostile}' >&2"
    lay(folder, {"a.sh": code, "t/\033[2J\n.in": "", "t/\033[2J\n.out": "x"})

    terminal = Terminal(daemon, "judge", folder / "a.sh", folder / "t")

    assert terminal.finish() == 1 and "\033[Kjudged 1 of 1, 1 failed\r" in terminal.text
    shown = re.sub(r"\033\[K(judged [^\r]*\r)?", "", terminal.text)
    assert shown.replace("\n", "").isprintable()
    assert r"\x1b[2J\x0a  wrong_answer" in shown and r'got:      "\x1b]0;x\x07' in shown
    assert r"| \x1b]0;x\x07\x1b[8m\x0d1 of 1 passed\u202e\x00" in shown


def test_ctrl_c_cancels_and_keeps_the_verdicts_so_far(daemon, folder):
    lay(folder, {"a.sh": 'sleep "$(cat)"', **cases(("0", ""), ("100", ""), ("100", ""))})
    terminal = Terminal(daemon, "judge", folder / "a.sh", folder / "t")

    terminal.answer("judged 1 of 3", "\x03")

    assert terminal.finish() == 130 and "\n1 of 3 passed: " in terminal.text
    wait_until(lambda: daemon.ask(op="status").running == 0, "the cases to end")
