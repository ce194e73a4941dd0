"""What goes wrong in a project gets a hint, and following the hint works."""

import pytest
from projects import user_fixture, users_daemon_fixture  # noqa: F401


def hint(user, language, code, *flags):
    done = user.exec(language, code, *flags)
    hints = [note for note in done.notes if note.startswith("hint:")]
    assert done.returncode and len(hints) == 1, done.stderr
    return hints[0]


@pytest.mark.parametrize("tier", ["read-only", "workspace-write"])
@pytest.mark.parametrize("project", ["app", "side"])
def test_a_write_to_git_is_pointed_to_a_draft(user, tier, project):
    user.sh("make_repository app; git -C app worktree add -q ../side")
    code = "git -c user.name=a -c user.email=a@test.invalid commit -q --allow-empty -m second"

    line = hint(user, "shell", code, "--project", project, "--tier", tier)

    assert "write to .git" in line and line.endswith("try --tier draft")
    assert user.out("shell", code, "--project", project, "--tier", "draft") == ""


def test_a_build_in_a_read_only_project_is_pointed_to_a_draft(user):
    user.sh("mkdir app")

    assert "--tier draft lets it write" in hint(user, "shell", "mkdir build", "--project", "app")


@pytest.mark.parametrize(
    "language, code",
    [
        ("shell", "cat 'FILE'"),
        ("shell", "cd 'DIR'"),
        ("python", "open('FILE')"),
        ("js", "require('fs').readFileSync('FILE')"),
        ("ruby", "File.read('FILE')"),
        ("lua", "assert(io.open('FILE'))"),
        ("duckdb", "FROM 'FILE'"),
    ],
)
@pytest.mark.parametrize("name", ["data", "my data"])
def test_a_file_of_the_hosts_is_pointed_to_mount(user, language, code, name):
    user.sh(f"mkdir '{name}'; echo a > '{name}/a.csv'")
    code = code.replace("FILE", "DIR/a.csv").replace("DIR", str(user.home / name))

    assert "--mount DIR" in hint(user, language, code)
    user.out(language, code, "--mount", name)


def test_a_file_that_the_host_lacks_too_gets_no_hint(user):
    done = user.exec("shell", f"cat {user.home}/none /etc/none")

    assert (done.returncode, done.notes) == (1, [])


def test_a_repository_outside_the_workspace_is_pointed_to_project(user):
    user.sh("make_repository app; git -C app worktree add -q ../side")

    for workspace in "app/pkg", "side":
        assert "--project" in hint(user, "shell", "git status", "--workspace", workspace)


def test_a_missing_part_of_etc_names_the_line_for_policy(start):
    daemon = start()
    command = "exec", "--lang", "shell", "-c", "ls /etc/skel/."

    line = daemon.snipctl(*command).stderr.split('"')[-2]
    daemon.reload(f"[defaults]\n{line}\n")

    assert line == "system += /etc/skel" and daemon.snipctl(*command).returncode == 0


@pytest.mark.parametrize(
    "code", ["SELECT * FROM read_xlsx('a.xlsx')", "SELECT st_point(1, 2)", "LOAD spatial"]
)
def test_duckdbs_advice_to_install_is_corrected(user, code):
    assert "INSTALL cannot work" in hint(user, "duckdb", code)
