"""In a draft the workspace is copy-on-write, and the host's files never change."""

import os
import socket
import subprocess

import pytest
from harness import AMPLE_MS, SNIPCTL, Daemon

OWNER, MATE, TEAM = 4201, 4202, 4300
POLICY = f"[user {OWNER}]\ntiers = draft read-only\n[user {MATE}]\ntiers = draft\n"
EDITS = """
set -e
echo more >> a; chmod 755 a; rm -r old; mkdir old; ln -s a link; echo x > .git/HEAD
python3 -c 'import os; os.rename("src", "lib")'
cat a lib/deep/b; ls old
"""


@pytest.fixture(scope="module")
def drafts():
    daemon = Daemon(POLICY)
    yield daemon
    daemon.stop()


@pytest.fixture
def project(folder):
    for name in "a", "src/deep/b", "old/c", ".git/HEAD":
        (folder / "p" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "p" / name).write_text(name + "\n")
    subprocess.run(["chown", "-R", f"{OWNER}:{OWNER}", folder / "p"], check=True)
    return folder / "p"


def state_of(top):
    def of(path):
        st = path.lstat()
        return st.st_mode, st.st_uid, st.st_ctime_ns, path.is_file() and path.read_bytes()

    return {path: of(path) for path in [top, *top.rglob("*")]}


def draft(daemon, project, code, **fields):
    return daemon.shell(code, tier="draft", workspace=str(project), **fields)


@pytest.mark.guest
@pytest.mark.parametrize("uid", [0, OWNER])
def test_a_draft_takes_any_edit_and_the_host_none(drafts, project, uid):
    project.chmod(0o700)
    before = state_of(project)

    result = draft(drafts, project, EDITS, uid=uid)

    assert (result.stdout, result.stderr) == ("a\nmore\nsrc/deep/b\n", "")
    assert state_of(project) == before
    assert draft(drafts, project, "ls", uid=uid).stdout == "a\nold\nsrc\n"


def test_a_draft_reads_and_writes_no_more_than_its_caller_could(drafts, project):
    for name, mode in ("teams", 0o660), ("private", 0o600):
        (project / name).write_text(name + "\n")
        os.chown(project / name, OWNER, TEAM)
        (project / name).chmod(mode)
    os.chown(project, OWNER, TEAM)
    code = "echo x >> teams; cat teams; cat private; chmod 644 private; ln private mine; echo x >>a"

    result = draft(drafts, project, code, uid=MATE, groups=[TEAM], session="s")
    layers = draft(
        drafts, project, "cat /snip/draft/*/private", uid=MATE, groups=[TEAM], session="s"
    )

    assert result.stdout == "teams\nx\n" and len(result.stderr.splitlines()) == 4
    assert layers.stdout == "" and "Permission denied" in layers.stderr


def test_a_draft_reaches_no_socket_or_fifo_of_the_host(drafts, project):
    code = """
import os, socket
for top in ".", "/snip/draft/base":
    print(socket.socket(socket.AF_UNIX).connect_ex(top + "/socket") != 0)
    try: os.open(top + "/fifo", os.O_WRONLY | os.O_NONBLOCK)
    except OSError: print(True)
"""
    os.mkfifo(project / "fifo", 0o666)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(project / "socket"))
        listener.listen()
        for name in "socket", "fifo":
            os.chown(project / name, OWNER, OWNER)
        reader = os.open(project / "fifo", os.O_RDONLY | os.O_NONBLOCK)
        result = drafts.python(code, tier="draft", workspace=str(project), patch=True)
        os.close(reader)

    assert result.stdout == "True\n" * 4


def test_a_draft_is_bounded_by_scratch(start, project):
    daemon = start("[tier draft]\nscratch = 4M\n")

    result = draft(daemon, project, "head -c 20M /dev/zero > large")

    assert "No space left" in result.stderr and result.denials[0]["what"] == "scratch"


@pytest.mark.guest
def test_a_sessions_draft_lasts_and_follows_the_host_elsewhere(drafts, project):
    def call(code):
        return draft(drafts, project, code, session="follows").stdout

    assert call("echo mine > a; cat src/deep/b; cat new") == "src/deep/b\n"
    (project / "new").write_text("new\n")
    (project / "saved").write_text("saved\n")
    (project / "saved").rename(project / "src/deep/b")

    assert call("cat a src/deep/b new") == "mine\nsaved\nnew\n"


@pytest.mark.parametrize(
    "end, status", [("sleep 100", "timeout"), ("kill -9 -1; kill -9 $$", "signal")]
)
def test_a_run_that_is_killed_still_gives_its_patch(drafts, project, end, status):
    result = draft(drafts, project, f"echo x > new; {end}", patch=True, timeout_ms=AMPLE_MS)

    assert (result.status, result.changes) == (status, [{"path": "new", "change": "added"}])


@pytest.mark.guest
def test_a_run_that_is_out_of_memory_still_gives_its_patch(drafts, project):
    code = "open('new', 'w').close(); x = b'x' * (300 << 20)"

    result = drafts.python(code, tier="draft", workspace=str(project), patch=True, memory_mb=64)

    assert (result.status, result.changes) == ("memory_limit", [{"path": "new", "change": "added"}])


def test_the_clerk_is_out_of_reach(drafts, project):
    result = draft(drafts, project, "kill -0 2; ls /proc/2/fd; echo $$")

    assert result.stdout == "3\n" and "not permitted" in result.stderr


@pytest.mark.guest
@pytest.mark.parametrize(
    "mount, why",
    [
        # Before Linux 6.3 it is refused sooner, as a tmpfs cannot be idmapped.
        ("-t tmpfs none {}/old", " at {}/old"),
        ("-t tmpfs --make-unbindable none {}/old", "other file system at {}/old"),
        ("-t ramfs none {}", "the mount at {} (ramfs) cannot be idmapped"),
    ],
)
def test_a_mount_within_is_refused_rather_than_left_out(drafts, project, mount, why):
    script = f"""
mount {mount.format(project)}
exec "$0" exec -l shell --tier draft --workspace {project} -c 'ls old'
"""
    done = subprocess.run(
        ["unshare", "--mount", "sh", "-ec", script, SNIPCTL],
        env=drafts.env, capture_output=True, text=True, stdin=subprocess.DEVNULL,
    )  # fmt: skip

    assert done.stdout == "" and why.format(project) in done.stderr


def test_a_patch_needs_a_draft_and_a_workspace(drafts, project):
    error = drafts.shell("", workspace=str(project), patch=True).error
    assert "'read-only' has none" in error.message
    assert "patch needs a workspace" in drafts.shell("", tier="draft", patch=True).error.message


def test_a_policy_with_its_own_tiers_gains_no_draft(start, project):
    listed = start("[user root]\ntiers = read-only\n")
    renamed = start("[tier draft]\nworkspace = rw\n[language shell]\ntiers += draft\n")

    assert draft(listed, project, "").error.code == "forbidden"
    assert draft(renamed, project, "").error.code == "forbidden"


@pytest.mark.guest
def test_a_draft_works_in_the_daemon_as_it_is_installed(daemon, project):
    os.chmod(project / "src/deep", 0o2750)

    result = draft(daemon, project, f"(\n{EDITS}); touch lib/deep/b; stat -c %a lib/deep")

    assert (result.stdout, result.stderr) == ("a\nmore\nsrc/deep/b\n2750\n", "")


@pytest.mark.parametrize("cwd", [None, "old"])
def test_a_projects_module_hides_a_preloaded_one_in_a_draft(drafts, project, cwd):
    (project / (cwd or "") / "json.py").write_text("mine = 42")

    result = drafts.python("import json; print(json.mine)", workspace=str(project), cwd=cwd,
                           tier="draft")  # fmt: skip

    assert result.stdout == "42\n"
