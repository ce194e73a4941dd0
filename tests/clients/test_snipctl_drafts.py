"""snipctl exec --patch and --apply, as a person uses them."""

import os
import re
import shutil
from pathlib import Path

import pytest
from patches import after_git_apply, sh, tree
from snipctl_support import TROUBLE, Terminal

DECLINED = 4
EDIT = "echo two >>a.txt; rm b.txt; printf '\\033[2J' >new.txt"
QUESTION = "? [y/N]"
BEFORE = {"a.txt": (b"one\n", False), "b.txt": (b"b\n", False)}
AFTER = {"a.txt": (b"one\ntwo\n", False), "new.txt": (b"\x1b[2J", False)}


@pytest.fixture
def project(folder):
    sh(folder, "mkdir project; cd project; echo one >a.txt; echo b >b.txt")
    return folder / "project"


def words(project, code, *flags):
    return "exec", "--lang", "shell", "--workspace", project, "-n", "-c", code, *flags


def take_kept(text):
    path = Path(re.search(r"is in (/\S+\.patch)", text)[1])
    patch = path.read_text()
    path.unlink()
    return patch


def test_patch_saves_what_git_applies_and_changes_nothing(daemon, project):
    saved = project.parent / "saved.patch"

    done = daemon.snipctl(*words(project, EDIT, "--patch", saved))

    assert (done.returncode, tree(project)) == (0, BEFORE)
    assert after_git_apply(project, saved.read_text()) == AFTER


def test_a_draft_without_either_flag_says_that_nothing_was_kept(daemon, project):
    done = daemon.snipctl(*words(project, EDIT, "--tier", "draft"))

    assert (done.returncode, tree(project)) == (0, BEFORE) and "--apply" in done.stderr


def test_apply_shows_the_patch_and_asks(daemon, project):
    terminal = Terminal(daemon, *words(project, EDIT, "--apply"))
    terminal.answer(QUESTION, "y\n")

    assert (terminal.finish(), tree(project)) == (0, AFTER)
    shown = terminal.text.split(QUESTION)[0]
    assert "+two" in shown and "deleted  b.txt" in shown and "\x1b[2J" not in shown


def test_changes_that_are_declined_are_kept_as_a_patch(daemon, project):
    terminal = Terminal(daemon, *words(project, EDIT, "--apply"))
    terminal.answer(QUESTION, "\n")

    assert (terminal.finish(), tree(project)) == (DECLINED, BEFORE)
    assert after_git_apply(project, take_kept(terminal.text)) == AFTER


def test_a_file_that_changes_during_the_question_stops_everything(daemon, project):
    terminal = Terminal(daemon, *words(project, EDIT, "--apply"))
    terminal.answer(QUESTION, "")
    (project / "b.txt").write_text("mine\n")
    os.write(terminal.master, b"y\n")

    assert terminal.finish() == TROUBLE and "b.txt" in terminal.text.split(QUESTION)[1]
    assert tree(project) == {**BEFORE, "b.txt": (b"mine\n", False)}
    assert "+two" in take_kept(terminal.text)


@pytest.mark.parametrize("code, flags, status", [
    (EDIT, [], DECLINED),
    (EDIT + "; kill -9 $$", ["--yes"], 137),
], ids=["no terminal", "stopped"])  # fmt: skip
def test_nothing_is_applied_unasked_or_unfinished(daemon, project, code, flags, status):
    done = daemon.snipctl(*words(project, code, "--apply", *flags), start_new_session=True)

    assert (done.returncode, tree(project)) == (status, BEFORE)
    assert after_git_apply(project, take_kept(done.stderr)) == AFTER


def test_a_session_offers_only_what_was_not_applied(daemon, project):
    def call(code, *flags):
        return daemon.snipctl("exec", "--session", "edits", "-c", code, *flags)

    daemon.snipctl(*words(project, EDIT, "--tier", "draft", "--session", "edits"))
    assert call("true", "--apply", "--yes").returncode == 0 and tree(project) == AFTER
    (project / "a.txt").write_text("mine\n")

    done = call("cp a.txt c.txt", "--patch", "-")
    assert re.findall("^diff --git a/(\\S+)", done.stdout, re.M) == ["c.txt"]
    assert "+mine" in done.stdout
    assert daemon.snipctl("session", "close", "edits").returncode == 0


def test_a_caller_who_is_not_root_applies_as_themselves(start, project):
    daemon = start("[user 4001]\ntiers = draft\n")
    for path in project, *project.iterdir():
        shutil.chown(path, 4001, 4001)

    done = daemon.snipctl(*words(project, EDIT, "--apply", "--yes"), user=4001, group=4001)

    assert (done.returncode, tree(project)) == (0, AFTER), done.stderr
    assert {path.stat().st_uid for path in project.iterdir()} == {4001}
