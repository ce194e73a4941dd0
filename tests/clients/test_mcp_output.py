"""`snipctl mcp`: long output, the files of a run, and what each host is sent."""

import re

import pytest
from agents.common import PLOT
from agents.mcp_host import Host
from harness import wait_until

LOG = "for n in range(1, 200_001): print(f'test_{n}', 'FAILED' if n == 77_777 else 'passed')"
NOISE = "import sys\nfor f in sys.stdout, sys.stderr: print('0123456789\\n' * 9000, file=f)\n"


@pytest.fixture
def host(daemon):
    with Host(daemon) as started:
        yield started


def section(result, name):
    return re.search(f"<{name}>\n(.*)\n</{name}>", result.text, re.S)[1]


def place(text):
    return {key: int(number) for key, number in re.findall(r"(run|line|column) (\d+)", text)}


def test_the_failing_line_is_found_in_a_log_past_max_output(host):
    log = host.call("python", LOG)
    host.call("python", "print('later')")

    found = host.use("read_output", run=log.data.run, find="failed|error")
    page = host.use("read_output", run=str(log.data.run), line=150_000)

    assert "FAILED" not in log.text and log.data.truncated["stdout"] > 3 << 20
    assert section(found, "stdout").split("\n") == [
        "77775-test_77775 passed", "77776-test_77776 passed", "77777:test_77777 FAILED",
        "77778-test_77778 passed", "77779-test_77779 passed",
    ]  # fmt: skip
    assert section(page, "stdout").startswith("test_150000 passed\n")
    assert section(host.use("read_output"), "stdout") == "later"


def test_following_the_pointers_gives_all_of_one_long_line(host):
    whole = "".join(f"{n}é😀" for n in range(6000))
    result = host.call("python", "print(input(), end='')", stdin=whole)
    seen, pointer = re.match(r"(.*)\n\[\.\.\. cut here.*rest: (.*)\]", result.data.stdout).groups()

    while pointer:
        page = host.use("read_output", **place(pointer))
        seen += section(page, "stdout")
        pointer = page.text.partition("There is more")[2]

    assert seen == whole
    assert "3000é" in section(host.use("read_output", find="3000é"), "stdout")


def test_a_search_with_many_matches_goes_on_page_by_page(host):
    host.call("shell", "seq 5000 >&2")
    seen, pointer = [], "line 1"

    while pointer:
        page = host.use("read_output", find="7", **place(pointer))
        seen += re.findall(r"^\d+:(\d+)", page.text, re.M)
        pointer = page.text.partition("There is more")[2]

    assert seen == [str(n) for n in range(1, 5001) if "7" in str(n)]


@pytest.mark.parametrize("arguments, answer", [
    ({"run": 10**12}, "not kept"), ({"part": "log"}, "part must be"),
    ({"line": -1}, "line must be"),
    ({"line": 9}, "past its end"), ({"find": "z"}, "None has"), ({"part": "stderr"}, "is empty"),
])  # fmt: skip
def test_read_output_says_why_it_has_nothing(host, arguments, answer):
    host.call("shell", "echo a")

    assert answer in host.use("read_output", **arguments).text


def test_only_the_ends_of_a_flood_are_kept(host):
    result = host.call("shell", "head -c 40M /dev/zero | tr '\\0' x; echo; echo end")

    assert result.data.stdout.endswith("x\nend\n")
    assert "bytes were not kept" in host.use("read_output", find="not kept").text


def test_terminal_escapes_are_stripped(host):
    code = r"printf '\e[1;31mred\e[m \e]8;;x\e\\link\e]8;;\a \e(B\e[?25l\e]unended\nnext\r\n\e'"

    assert host.call("shell", code).data.stdout == "red link unended\nnext\r\n"


def test_fetch_saves_in_a_new_folder_of_out_and_the_rest_is_mentioned(daemon, folder):
    code = "mkdir d; echo 1 >d/a.csv; echo 2 >/tmp/b; touch c; ln -s /etc/os-release d/link.csv"
    with Host(daemon, "--out", folder / "out") as host:
        assert "fetch" in host.tools()["repl"].inputSchema["properties"]
        patterns = ["$SNIP_FILES/d/*.csv", "/tmp/b", "none"]
        told = host.call("shell", code, fetch=patterns).data["files"]
        again = host.call("shell", "echo 3 >a", fetch="a").data["files"]
        outside = host.call("shell", "", fetch=["../a"])

    first, second = (re.search(r"in (\S+):", each)[1] for each in (told, again))
    saved = {str(path): path.read_text() for path in folder.rglob("*") if path.is_file()}
    assert saved == {f"{first}/d/a.csv": "1\n", f"{first}/tmp/b": "2\n", f"{second}/a": "3\n"}
    assert "matched nothing in $SNIP_FILES or /tmp: none" in told and "sandbox: c\n" in told
    assert outside.isError and "fetch" in outside.text


def test_without_out_nothing_is_saved_and_the_model_is_told_so(host, daemon):
    assert "sandbox: a, /tmp/b\n" in host.call("shell", "touch a /tmp/b").data["files"]
    assert "--out" in host.call("shell", "touch a", fetch=["a"]).data.error.message
    assert "files" not in host.call("shell", "touch a", session="s").data
    assert "--out /dev/null/a: " in daemon.snipctl("mcp", "--out", "/dev/null/a", input="").stderr


@pytest.mark.parametrize("name, structured, failed, most", [
    ("claude-code", False, True, 10_000), ("codex-mcp-client", False, True, 12_000),
    ("opencode", True, False, 50_000), ("another", True, True, 50_000),
])  # fmt: skip
def test_each_host_gets_what_it_passes_on(host, name, structured, failed, most):
    host.ask("initialize", protocolVersion="2025-11-25", clientInfo={"name": name})

    result = host.call("python", NOISE + PLOT + "\nexit(1)")

    assert ("outputSchema" in host.tools()["repl"]) == ("structuredContent" in result) == structured
    assert result.isError == failed and result.content[1]["type"] == "image"
    assert 8000 < len(result.text) < most and "</stdout>\n<stderr>" in result.text


def test_a_session_goes_back_after_a_crash_or_to_a_checkpoint(host):
    host.call("python", "x = 1", session="s", checkpoint="one")
    host.call("python", "x = 2", session="s", background=False, restore="")

    crashed = host.call("python", "x = 3; import os; os.abort()", session="s")

    assert crashed.data.session_state == "rolled_back"
    assert host.call("python", "x", session="s").data.stdout == "2\n"
    assert host.call("python", "x", session="s", restore="one").data.stdout == "1\n"
    assert "'s' has no checkpoint 'two'" in host.call("python", "", session="s", restore="two").text


def test_what_a_background_session_printed_comes_marked_and_says_if_it_was_cut(daemon, folder):
    job = "(until [ -e go ]; do sleep 0.01; done; seq 99999; touch done) &"
    with Host(daemon, "--tier", "workspace-write", "--workspace", folder) as host:
        host.call("shell", job, tool="repl_write", session="s", background=True)
        (folder / "go").touch()
        wait_until((folder / "done").exists, "the job")
        result = host.call("shell", "", tool="repl_write", session="s", background=False)

    assert section(result, "earlier_stdout") and result.data.earlier["truncated"]
