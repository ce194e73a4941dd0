"""C, C++, Go, Rust and Java, as shipped."""

import io
import itertools
import re
import subprocess
import zipfile

import pytest
from harness import AMPLE_MS, encode, wait_until

# What goes before and after the statements of a program. The statements start on line 2.
FRAMES = {
    "c": ("#include <stdio.h>\nint main(int argc, char **argv) { ", " }"),
    "cpp": ("#include <iostream>\nint main(int argc, char **argv) { ", " }"),
    "go": ('package main; import ("fmt"; "os"); var _ = os.Args\nfunc main() { ', " }"),
    "rust": ("\nfn main() { ", " }"),
    "java": ("public class Any {\npublic static void main(String[] a) throws Exception { ", " } }"),
}
ADD = {
    "c": 'int n; scanf("%d", &n); printf("%s %d é\\n", argv[1], n + 1); return 7;',
    "cpp": 'int n; std::cin >> n; std::cout << argv[1] << " " << n + 1 << " é\\n"; return 7;',
    "go": 'var n int; fmt.Scan(&n); fmt.Println(os.Args[1], n+1, "é"); os.Exit(7)',
    "rust": "let n: i32 = std::io::stdin().lines().next().unwrap().unwrap().parse().unwrap(); "
    'println!("{} {} é", std::env::args().nth(1).unwrap(), n + 1); std::process::exit(7)',
    "java": "int n = new java.util.Scanner(System.in).nextInt(); "
    'System.out.println(a[0] + " " + (n + 1) + " é"); System.exit(7);',
}
PRINT_THEN_SPIN = {
    "c": 'printf("so far"); for (volatile int n;;) n = 0;',
    "cpp": 'std::cout << "so far"; for (volatile int n;;) n = 0;',
    "go": 'fmt.Print("so far"); for {}',
    "rust": 'println!("so far"); loop {}',
    "java": 'System.out.print("so far"); for (;;);',
}
JAVA_HOARD = """public class Hoard {
    static int depth(int n) { return n == 0 ? 0 : depth(n - 1) + 1; }
    public static void main(String[] args) {
        byte[][] live = new byte[100_000][];
        for (int i = 0; i < 1_500_000; i++) live[i % live.length] = new byte[1000];
        System.out.println(Runtime.getRuntime().availableProcessors() + " " + depth(100_000));
    }
}"""
GO_TEST = """package sums
import ("testing"; "github.com/stretchr/testify/assert")
func TestSum(t *testing.T) { assert.Equal(t, %d, 1+1) }"""
OVERRUN = "#include <stdlib.h>\nint main(int n, char **v) { return ((char *)malloc(4))[n + 2]; }"


def program(language, statements):
    return statements.join(FRAMES[language])


def sent(files):
    return {name: encode(text.encode()) for name, text in files.items()}


def printed(result):
    assert (result.status, result.stderr) == ("ok", ""), result
    return result.stdout


@pytest.mark.parametrize("language", FRAMES)
def test_a_program_saved_on_windows_gets_its_input_and_arguments(daemon, language):
    code = "\ufeff" + program(language, ADD[language]).replace("\n", "\r\n")

    result = daemon.run(language, code, stdin="41\n", args=["a b"])

    assert (result.stdout, result.stderr, result.exit_code) == ("a b 42 é\n", "", 7)
    assert not result.get("denials") and not result.compile.get("denials")


@pytest.mark.parametrize("language", FRAMES)
def test_a_compile_error_names_the_file_and_line(daemon, language):
    result = daemon.run(language, program(language, "mistake();"))

    assert result.status == "compile_error"
    assert re.search(r"main\.\w+:2:", result.stderr) and "mistake" in result.stderr


@pytest.mark.parametrize("language", FRAMES)
def test_output_survives_a_timeout(daemon, language):
    result = daemon.run(language, program(language, PRINT_THEN_SPIN[language]), timeout_ms=AMPLE_MS)

    assert (result.status, result.stdout.strip()) == ("timeout", "so far")


def test_c_buffers_when_asked(daemon):
    code = "#include <unistd.h>\n" + program("c", 'printf("a"); return write(1, "b", 1) - 1;')

    assert [printed(daemon.run("c", code, buffered=each)) for each in (False, True)] == ["ab", "ba"]


@pytest.mark.parametrize(
    "language, code",
    [
        ("c", "#include <assert.h>\nint main(void) { assert(1 == 2); }"),
        ("rust", "fn main() { debug_assert!(1 == 2); }"),
        ("java", program("java", "assert 1 == 2;")),
    ],
)
def test_assertions_are_on(daemon, language, code):
    result = daemon.run(language, code)

    assert result.status != "compile_error" and result.exit_code != 0
    assert "assertion" in result.stderr.lower()


MODULES = {
    "c": (
        '#include <stdio.h>\n#include <near.h>\n#include "time.h"\n'
        'int main(void) { printf("%d", near(36) * part()); }',
        {
            "near.h": "int near(double);",
            "src dir/near.c": "#include <math.h>\nint near(double n) { return sqrt(n); }",
            "time.h": '#include "part.c"',
            "stdio.h": "Not a header",
            "part.c": "int part(void) { return 7; }",
            "main.c": "int main(void) { return 1; }",
        },
    ),
    "cpp": (
        '#include "lib/near.hpp"\nextern "C" int printf(const char *, ...), old();\n'
        'int main() { printf("%d", near() * old()); }',
        {
            "lib/near.hpp": "int near();",
            "lib/near.cc": '#include "near.hpp"\nint near() { return 6; }',
            "old.c": "int old(void) { int new = 7; return new; }",
        },
    ),
    "go": (
        'package main\nimport ("fmt"; "sums/near")\nfunc main() { fmt.Print(near.Six * seven) }',
        {
            "go.mod": "module sums\ngo 1.19\n",
            "near/near.go": "package near\nconst Six = 6",
            "seven.go": "package main\nconst seven = 7",
            "main.go": "package main\nfunc main() {}",
        },
    ),
    "rust": (
        'mod near; fn main() { print!("{}", near::deep::N); }',
        {"near.rs": "pub mod deep;", "near/deep.rs": "pub const N: i32 = 42;"},
    ),
    "java": (
        program("java", "System.out.print(lib.Near.n());"),
        {"lib/Near.java": "package lib; public class Near { public static int n() {return 42;} }"},
    ),
}


@pytest.mark.parametrize("language", MODULES)
def test_sent_files_are_headers_and_modules(daemon, language):
    code, files = MODULES[language]

    assert printed(daemon.run(language, code, files=sent(files))) == "42"


@pytest.mark.parametrize(
    "source, expected",
    [
        ("int rand(void) { return 42; }", "1"),
        ("int\r\nrand (void)\r\n{\r\n\treturn 42;\r\n}\r\n", "1"),
        ("int rand(void) { this is data }", "0"),
        ("int rand(void) { return 42; }\nint main(void) { return 1; }", "0"),
    ],
)
def test_a_sent_function_takes_the_place_of_the_c_librarys(daemon, source, expected):
    code = "int rand(void);\n" + program("c", 'printf("%d", rand() == 42);')

    assert printed(daemon.run("c", code, files=sent({"own.c": source}))) == expected


COUNTING = '#include <cstdio>\nint tests;\nint main() { printf("%d", tests); }'
REGISTERING = "extern int tests;\nstatic int registered = ++tests;"


@pytest.mark.parametrize("others, flags", [(0, "-O0"), (0, "-flto"), (8, "")])
def test_a_sent_source_that_registers_itself_is_linked(daemon, others, flags):
    files = {"test.cpp": REGISTERING, **{f"{n}.cpp": f"int other{n};" for n in range(others)}}

    assert printed(daemon.run("cpp", COUNTING, files=sent(files), env={"CXXFLAGS": flags})) == "1"


def test_a_sent_source_that_is_not_needed_is_left_out_and_named_if_it_is_broken(daemon):
    files = {"twin.cpp": "#include <iostream>\nint tests = 5;", "typo.cpp": f"{REGISTERING} oops"}
    result = daemon.run("cpp", COUNTING, files=sent(files))

    assert result.stdout == "0" and "typo.cpp does not compile" in result.compile["stderr"]


@pytest.mark.parametrize("language", ["c", "go", "rust", "java"])
def test_a_workspace_has_headers_and_modules(daemon, folder, language):
    code, files = {
        **MODULES,
        "c": (
            '#include "n.h"\n' + program("c", 'printf("%d", N);'),
            {"n.h": "enum { N = 42 };"},
        ),
        "go": (
            'package main\nimport ("fmt"; "sums/internal/n")\nfunc main() { fmt.Print(n.N) }',
            {"go.mod": "module sums\ngo 1.19\n", "internal/n/n.go": "package n\nconst N = 42"},
        ),
    }[language]
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)

    assert printed(daemon.run(language, code, workspace=str(folder))) == "42"


def test_contest_cpp_recurses_a_million_deep_and_starts_threads(daemon):
    code = """#include <bits/stdc++.h>
    #include <bits/stdc++.h>
    using namespace std;
    int depth(int n) { volatile char frame[64] = {}; return n ? depth(n - 1) + 1 + frame[0] : 0; }
    int main() { jthread([] { cout << popcount(7u) << " "; }).join(); cout << depth(1000000); }"""

    assert printed(daemon.run("cpp", code)) == "3 1000000"


def test_cpp_may_use_a_name_that_the_newer_standard_took(daemon):
    code = "#include <bits/stdc++.h>\nusing namespace std;\nint numbers[2] = {6, 7};\n"

    assert printed(daemon.run("cpp", code + "int main() { cout << numbers[1]; }")) == "7"


def test_the_precompiled_header_is_used_once_it_is_there(daemon):
    attempts = itertools.count()

    def is_used():
        code = 2 * "#include <bits/stdc++.h>\n" + f"int main() {{}} // {next(attempts)}"
        result = daemon.run("cpp", code, env={"CXXFLAGS": "-H"})
        assert result.status == "ok"
        return "! /snip/prepared/bits/stdc++.h.gch" in result.compile["stderr"]

    wait_until(is_used, "the precompiled header")


@pytest.mark.parametrize("language, variable", [("c", "CFLAGS"), ("cpp", "CXXFLAGS")])
def test_address_sanitizer_can_be_asked_for(daemon, language, variable):
    env = {variable: "-O0 -fsanitize=address"}

    sound = daemon.run(language, OVERRUN.replace("2]", "2] * 0"), env=env)
    faulty = daemon.run(language, OVERRUN, env=env, args=["one more"])

    assert printed(sound) == "" and "heap-buffer-overflow" in faulty.stderr


def test_address_sanitizer_runs_from_shell(daemon):
    script = "gcc -fsanitize=address a.c && ./a.out && echo sound"

    result = daemon.shell(script, files=sent({"a.c": "int main(void) { return 0; }"}))

    assert printed(result) == "sound\n"


def test_go_runs_tests_when_there_is_no_main(daemon):
    passing, failing = (daemon.run("go", GO_TEST % n, compile_timeout_ms=60000) for n in (2, 3))

    assert re.fullmatch(r"PASS\nok  \tcommand-line-arguments\t\d+\.\d{3}s\n", printed(passing))
    assert failing.exit_code == 1 and "--- FAIL: TestSum" in failing.stdout
    assert "main_test.go:3" in failing.stdout and "\nFAIL\tcommand-line-arg" in failing.stdout


def test_a_go_test_cannot_pass_by_exiting(daemon):
    code = 'package main\nimport ("os"; "testing")\nfunc TestA(t *testing.T) { os.Exit(0) }'

    result = daemon.run("go", code)

    assert (result.status, result.exit_code) == ("error", 1)


def test_rust_runs_tests_only_when_there_is_no_main(daemon):
    tests = "#[test] fn sum() { assert_eq!(1 + 1, %d); }\n// fn main() {}\n"

    assert "1 passed" in printed(daemon.run("rust", tests % 2))
    assert daemon.run("rust", tests % 3).exit_code == 101
    assert printed(daemon.run("rust", tests % 3 + 'fn main() { print!("main") }')) == "main"


@pytest.mark.parametrize(
    "language, code", [("go", "package sums"), ("rust", "fn f() {}"), ("java", "class A {}")]
)
def test_neither_main_nor_tests_is_a_compile_error(daemon, language, code):
    result = daemon.run(language, code)

    assert result.status == "compile_error" and "main" in result.stderr


def test_java_names_its_classes_and_package_freely(daemon):
    code = """package a.b; // public class Decoy
    class First { public static void main(String[] a) { System.out.print("first"); } }
    public class Solution { public static void main(String... a) { throw new Error("here"); } }"""

    result = daemon.run("java", code)

    assert result.stdout == "" and "at a.b.Solution.main(main.java:3)" in result.stderr


def test_java_finds_sent_and_installed_jars(daemon, folder):
    (folder / "Near.java").write_text("public class Near { public static int n = 42; }")
    subprocess.run(["/usr/bin/javac", "Near.java"], cwd=folder, check=True)
    jar = io.BytesIO()
    with zipfile.ZipFile(jar, "w") as archive:
        archive.write(folder / "Near.class", "Near.class")
    code = "import org.javatuples.*;" + program("java", "System.out.print(Pair.with(1, Near.n));")

    result = daemon.run("java", code, files={"my libs/near.jar": encode(jar.getvalue())})

    assert printed(result) == "[1, 42]"


def test_java_has_its_security_and_logging_settings(daemon):
    statements = """System.out.print(java.util.UUID.randomUUID().version());
        javax.crypto.Cipher.getInstance("AES");
        java.util.logging.Logger.getGlobal().info("seen");"""

    result = daemon.run("java", program("java", statements))

    assert (result.status, result.stdout) == ("ok", "4") and "INFO: seen" in result.stderr


def test_java_sizes_itself_from_the_limits(daemon):
    files = sent({"Hoard.java": JAVA_HOARD})

    from_shell = daemon.shell("javac Hoard.java && java Hoard", files=files)

    assert printed(daemon.run("java", JAVA_HOARD)) == printed(from_shell) == "1 100000\n"


def test_java_options_in_shell_beat_the_limits(daemon):
    result = daemon.shell("java -Xmx64m -XX:+UseG1GC -XX:+PrintCommandLineFlags --version")

    assert f"-XX:MaxHeapSize={64 << 20} " in printed(result)


def test_endless_recursion_in_java_is_a_stack_overflow(daemon):
    assert "StackOverflowError" in daemon.run("java", program("java", "main(a);")).stderr


def test_go_sizes_itself_from_the_limits(daemon):
    code = """package main
    import ("fmt"; "runtime")
    func main() {
        live := make([][]byte, 150)
        for i := 0; i < 1000; i++ {
            live[i%150] = make([]byte, 1<<20)
            for k := 0; k < 1<<20; k += 4096 { live[i%150][k] = 1 }
        }
        fmt.Print(runtime.GOMAXPROCS(0))
    }"""

    assert printed(daemon.run("go", code, memory_mb=256)) == "1"


@pytest.mark.parametrize("fields", [{}, {"session": "go-limits"}])
def test_go_is_told_the_limits_in_shell(daemon, fields):
    result = daemon.shell("printenv GOMAXPROCS GOMEMLIMIT", memory_mb=200, **fields)
    if fields:
        daemon.ask(op="session_close", **fields)

    assert printed(result) == "1\n160MiB\n"


def test_the_go_command_builds_in_shell_within_the_shipped_ceilings(daemon):
    files = {"a.go": encode(b"package main\nfunc main() { println(42) }\n")}

    assert printed(daemon.shell("go run a.go 2>&1", files=files, timeout_ms=60000)) == "42\n"


LARGE_ARRAY = """#include <stdio.h>
long dp[10000000] = {1};
int main(int count, char **words) {
    scanf("%ld", &dp[1]);
    for (int i = 2; i < 10000000; i++) dp[i] = dp[i - 2] + 1;
    printf("%ld %ld %s", dp[9999998], dp[9999999], words[1]);
}
"""


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_an_array_larger_than_the_cap_on_programs_may_have_a_first_value(daemon, language):
    cases = [{"stdin": f"{n}", "expected": f"5000000 {n + 4999999} a b"} for n in (1, 2)]

    assert daemon.run(language, LARGE_ARRAY, args=["a b"], cases=cases).passed == 2


def test_a_compiler_that_fills_its_scratch_space_says_so(start):
    result = start("[tier read-only]\nscratch = 16M\n").run("c", LARGE_ARRAY)

    assert result.status == "compile_error" and "No space left" in result.stderr


def test_a_snippet_that_includes_openssl_is_linked_with_it(daemon):
    code = """#include <cstdio>
    #include <openssl/sha.h>
    int main() { printf("%x", SHA256((const unsigned char *)"abc", 3, nullptr)[0]); }"""

    assert printed(daemon.run("cpp", code)) == "ba"
