"""Perl, PHP and R, as shipped; and how a checker fails, in those and the compiled languages."""

import shlex
import subprocess

import pytest
from harness import AMPLE_MS, encode

ADD = {
    "perl": 'require "near.pl"; print "$ARGV[0] ", <STDIN> + near(), "\\n"; exit 7',
    "php": '<?php require "near.php"; echo $argv[1], " ", fgets(STDIN) + near(), "\\n"; exit(7);',
    "r": 'source("near.R"); cat(commandArgs(TRUE), scan("stdin", quiet = TRUE) + near, fill = TRUE)'
    "\nquit(status = 7)",
}
NEAR = {
    "near.pl": b"sub near { 1 } 1",
    "near.php": b"<?php function near() { return 1; }",
    "near.R": b"near <- 1\n",
}
PRINT_THEN_SPIN = {
    "perl": "print 'so far'; 1 while 1",
    "php": "<?php echo 'so far'; for (;;);",
    "r": "cat('so far'); repeat {}",
}
JAVA = "class A { public static void main(String[] a) { %s } }"
CHECKERS = [
    ("perl", "eval { die }; exit 0", "accepted"),
    ("perl", "exit 1", "wrong_answer"),
    ("perl", "open my $f, '<', '/absent' or die $!", "checker_error"),
    ("php", "exit(count($argv) - 4);", "accepted"),
    ("php", "<?php assert(false);", "wrong_answer"),
    ("php", "<?php throw new Exception();", "checker_error"),
    ("php", "<?php die('wrong answer');", "checker_error"),
    ("php", "namespace N; @fopen('/absent', 'r') or EXIT /* why */ ('no ' . 1);", "checker_error"),
    ("php", "exit(1 != 2);", "wrong_answer"),
    ("php", "echo 'wrong'; die(1);", "wrong_answer"),
    ("php", "echo 'right'; die;", "accepted"),
    ("php", "class A { static function die($a) {} } A::die('a'); exit();", "accepted"),
    ("php", "exit(strlen('die(1)') - 6);", "accepted"),
    ("javascript", "process.exit('wrong answer')", "checker_error"),
    ("typescript", "process.exit('wrong answer')", "checker_error"),
    ("perl", "exit 'wrong answer'", "checker_error"),
    ("r", "quit(status = 'wrong answer')", "checker_error"),
    ("r", "q('no', 1 != 2)", "wrong_answer"),
    ("perl", "exit !1", "accepted"),
    ("perl", "exit; die", "accepted"),
    ("r", "try(stop('caught'))", "accepted"),
    ("r", "stopifnot(1 == 2)", "wrong_answer"),
    ("r", "stopifnot(absent == 2)", "checker_error"),
    ("r", "stop('broken')", "checker_error"),
    ("java", JAVA % "assert a.length == 3;", "accepted"),
    ("java", JAVA % "assert false;", "wrong_answer"),
    ("java", JAVA % "a[9].length();", "checker_error"),
    ("go", 'package main\nimport "os"\nfunc main() { os.Exit(len(os.Args) - 2) }', "wrong_answer"),
    ("go", "package main\nfunc main() { panic(1) }", "checker_error"),
    ("rust", "fn main() { panic!() }", "checker_error"),
    ("cpp", "int main() { throw 1; }", "checker_error"),
]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("language", ADD)
def test_a_script_gets_its_input_arguments_and_files(daemon, language, mark):
    files = {name: encode(data) for name, data in NEAR.items()}
    code = mark + ADD[language] + ("\r\n" if mark else "\n")

    result = daemon.run(language, code, stdin="41\n", args=["a b"], files=files)

    assert (result.stdout, result.stderr, result.exit_code) == ("a b 42\n", "", 7)
    assert not result.get("denials")


@pytest.mark.parametrize("language", PRINT_THEN_SPIN)
def test_a_script_keeps_its_output_at_a_timeout(daemon, language):
    result = daemon.run(language, PRINT_THEN_SPIN[language], timeout_ms=2 * AMPLE_MS)

    assert (result.status, result.stdout) == ("timeout", "so far")


def test_php_without_a_tag_is_code_and_keeps_its_lines(daemon):
    result = daemon.run("php", "declare(strict_types=1); $n = 42;\necho $GLOBALS['n'], __LINE__;")

    assert (result.stdout, result.stderr) == ("422", "")
    assert daemon.run("php", "Text <?= 6 * 7 ?>").stdout == "Text 42"


def test_php_has_its_extensions_and_the_runs_memory_also_in_shell(daemon):
    code = "<?php echo ctype_digit(readline()), strlen(str_repeat('x', 200 << 20)) >> 20;"
    from_shell = daemon.shell("php a.php", files={"a.php": encode(code.encode())}, stdin="5\n")

    for result in daemon.run("php", code, stdin="5\n"), from_shell:
        assert result.stdout.endswith("1200") and (result.status, result.stderr) == ("ok", "")


def test_php_has_the_extensions_that_it_has_outside_also_for_a_one_liner_in_shell(daemon):
    listing = "echo implode(' ', get_loaded_extensions());"
    command = ["php", "-r", listing]
    outside = subprocess.check_output(command, text=True).replace("Zend OPcache", "").split()

    for result in daemon.run("php", listing), daemon.shell(shlex.join(command)):
        assert set(result.stdout.split()) >= {"ctype", *outside} and result.stderr == ""


def test_php_loads_no_extension_twice_if_it_is_shown_the_hosts_settings(start):
    result = start("[language php]\nsystem += /etc/php\n").run("php", "echo ctype_digit('1');")

    assert (result.stdout, result.stderr) == ("1", "")


def test_r_starts_from_shell(daemon):
    result = daemon.shell("Rscript -e 'cat(median(1:83))'")

    assert (result.stdout, result.stderr) == ("42", "")


@pytest.mark.parametrize("language", ["shell", "java", "r", "php", "perl"])
def test_no_file_of_the_hosts_settings_that_may_hold_a_secret_is_seen(daemon, language):
    probe = (
        "ls -d /etc/java-*/management /etc/java-*/net.properties /etc/R/*.site /etc/php /etc/perl "
        "/etc/hosts 2>/dev/null"
    )
    code = {
        "shell": probe,
        "java": "class A { public static void main(String[] a) throws Exception { "
        f'new ProcessBuilder("sh", "-c", "{probe}").inheritIO().start().waitFor(); }} }}',
    }.get(language, f"system('{probe}');")

    assert daemon.run(language, code).stdout == "/etc/hosts\n"


def judge(daemon, language, code, **more):
    checker = {"language": language, "code": code, **more}
    return daemon.shell("", cases=[{"expected": ""}], checker=checker)


@pytest.mark.parametrize("language, code, verdict", CHECKERS)
def test_only_a_checkers_own_word_blames_the_program(daemon, language, code, verdict):
    result = judge(daemon, language, code)

    assert result.cases[0]["verdict"] == verdict, result


def test_a_text_is_no_verdict_in_a_php_checkers_library_but_ends_a_program_well(daemon):
    code, files = "require 'lib/a.php';", {"lib/a.php": encode(b"<?php die('no');")}

    (case,) = judge(daemon, "php", code, files=files).cases
    program = daemon.run("php", code, files=files)

    assert (case["verdict"], case["checker"]["stdout"]) == ("checker_error", "no")
    assert "exit(1) rejects" in case["checker"]["stderr"]
    assert (program.status, program.stdout) == ("ok", "no")


@pytest.mark.parametrize("language", ADD)
def test_a_checker_that_does_not_parse_is_refused(daemon, language):
    assert judge(daemon, language, "if (").error.code == "bad_request"
