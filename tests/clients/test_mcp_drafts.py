"""`snipctl mcp --tier draft`: a model runs anything, and the user approves only the diff."""

import pytest
from agents.common import PLOT
from agents.mcp_host import Host
from patches import sh, tree


@pytest.fixture
def project(folder, monkeypatch):
    sh(folder, "mkdir kept app; cd app; git init -q; echo one >a; git add a; git commit -qm first")
    monkeypatch.setenv("TMPDIR", str(folder / "kept"))
    # --project would bring in the toolchains that the tester's PATH selects.
    monkeypatch.setenv("PATH", "/usr/bin:/bin")
    return folder / "app"


@pytest.fixture
def host(daemon, project):
    with Host(daemon, "--tier", "draft", "--project", project) as started:
        yield started


def apply(host, **arguments):
    return host.use("apply_changes", **arguments)


def changed(result):
    return {each["path"]: each["change"] for each in result.data.changes}


def test_repl_needs_no_approval_and_apply_changes_does(host):
    hints = {name: tool.annotations for name, tool in host.tools().items()}

    assert list(hints) == ["repl", "apply_changes", "read_output"]
    assert hints["repl"]["readOnlyHint"] and not hints["repl"]["destructiveHint"]
    assert hints["apply_changes"]["destructiveHint"] and not hints["apply_changes"]["readOnlyHint"]


def test_languages_share_a_draft_and_only_apply_changes_reaches_the_host(host, project):
    before = tree(project)

    host.call("shell", "echo two >>a")
    host.call("python", "open('b', 'w').write(open('a').read() + \"it's\")")
    seen = host.call("javascript", "console.log(require('fs').readFileSync('b', 'utf8'))")

    assert seen.data.stdout == "one\ntwo\nit's\n" and tree(project) == before
    assert changed(seen) == {"a": "modified", "b": "added"} and "added b" in seen.text
    assert changed(apply(host)) == changed(seen)
    assert (project / "b").read_text() == "one\ntwo\nit's"


def test_python_in_the_shared_draft_is_as_python_anywhere(host):
    host.call("shell", "echo 'x = 42' >mine.py; echo __pycache__ >.gitignore")
    code = f"#{'.' * 200_000}\nimport mine\n{PLOT}\nprint(mine.x, input(), __file__[-3:])\n1 / 0"

    result = host.call("python", code, stdin="in", format="table")

    assert result.data.stdout == "42 in .py\n" and "    1 / 0\n" in result.data.stderr
    assert [part["type"] for part in result.content] == ["text", "image"]
    assert list(changed(result)) == [".gitignore", "mine.py"]


def test_a_language_that_the_draft_cannot_start_runs_beside_it_and_says_so(host):
    host.call("shell", "touch b")

    result = host.call("sql", "select 42 as n", format="json")

    assert result.data.tables[0]["rows"] == [[42]] and "did NOT see" in result.data.note
    assert changed(host.call("shell", "", memory_mb=64)) == {"b": "added"}


def test_a_timeout_keeps_the_draft_and_names_what_it_changed(host):
    host.call("shell", "touch b")

    result = host.call("python", "import time; time.sleep(3000)", timeout_ms=500)

    assert (result.data.status, result.data.session_state) == ("timeout", "kept")
    assert changed(result) == {"b": "added"}


def test_what_was_applied_is_not_offered_again(host, project):
    host.call("shell", "echo two >>a")
    apply(host)
    (project / "a").write_text("the user's\n")

    result = host.call("shell", "cat a; touch b")

    assert result.data.stdout == "the user's\n" and changed(result) == {"b": "added"}


def test_a_change_that_the_user_was_not_shown_is_refused(host, project):
    host.call("shell", "touch b c")

    result = apply(host, files=["b"])

    assert result.isError and "c would change too" in result.text and list(tree(project)) == ["a"]
    assert not apply(host, files=["c", "b"]).isError and sorted(tree(project)) == ["a", "b", "c"]


def test_a_file_that_the_user_changed_meanwhile_stops_everything(host, project):
    host.call("shell", "echo two >>a; touch b")
    (project / "a").write_text("mine\n")

    assert apply(host).isError and tree(project) == {"a": (b"mine\n", False)}


def test_a_python_session_is_a_separate_draft(host, project):
    host.call("python", "x = 6; open('b', 'w').close()", session="own")

    result = host.call("python", "x * 7", session="own")

    assert result.data.stdout == "42\n" and changed(result) == {"b": "added"}
    assert "'own' is a separate draft" in apply(host).text and not (project / "b").exists()
    assert changed(apply(host, session="own")) == {"b": "added"} and (project / "b").exists()


def test_a_draft_can_be_discarded(host):
    host.call("shell", "touch b")

    result = host.call("shell", "ls", close_session="draft")

    assert result.data.stdout == "a\n" and changed(result) == {}


def test_the_changes_of_a_lost_draft_can_be_applied_or_carried_on(host, project):
    host.call("shell", "echo two >>a")
    assert host.call("shell", "kill -9 $$").data.session_state == "lost"
    resumed = host.call("shell", 'git apply "$SNIP_FILES/lost.patch"; echo three >>a')
    assert changed(resumed) == {"a": "modified"}
    host.call("shell", "kill -9 $$")

    assert not apply(host).isError and (project / "a").read_text() == "one\ntwo\nthree\n"


def test_changes_that_were_never_applied_outlive_the_server(daemon, project):
    with Host(daemon, "--tier", "draft", "--project", project) as host:
        host.call("shell", "echo two >>a")

    sh(project, "git apply ../kept/snipctl-*.patch")
    assert (project / "a").read_text() == "one\ntwo\n"
