"""A workspace gives a run one directory, with no more rights than its caller has."""

import grp
import os
import platform
import socket
import stat
import struct
import subprocess
from pathlib import Path

import pytest
from harness import SNIPCTL, Daemon, Endpoint
from host import Sleeper, denied

pytestmark = pytest.mark.guest

ALICE, BOB, TEAM = 4001, 4002, 4500
WRITE = "workspace-write"


@pytest.fixture(scope="module")
def daemon(daemon):
    """Under the unit, the users get their access as members of `snip`."""
    if "SNIP_TEST_SOCKET" in os.environ:
        yield Member(daemon.socket)
        return
    shared = Daemon("".join(f"[user {uid}]\ntiers = read-only {WRITE}\n" for uid in (ALICE, BOB)))
    yield shared
    shared.stop()


class Member(Endpoint):
    def connect(self, groups=(), **identity):
        return super().connect(groups=[*groups, grp.getgrnam("snip").gr_gid], **identity)


def make(path, text=None, mode=None, owner=(ALICE, ALICE)):
    path.mkdir() if text is None else path.write_text(text)
    os.chown(path, *owner)
    path.chmod(mode or (0o755 if text is None else 0o644))
    return path


@pytest.fixture
def project(folder):
    path = make(folder / "my project")
    make(path / "notes", "hello\n")
    return path


def shell(daemon, project, code, tier="read-only", uid=ALICE, **fields):
    return daemon.shell(code, workspace=str(project), tier=tier, uid=uid, **fields)


def test_read_only_shows_the_directory_at_its_own_path(daemon, project):
    make(project.parent / "beside", "canary")
    result = shell(daemon, f"{project}/./", "pwd; cat notes; ls ..; stat -c %U notes; echo >new")

    assert result.stdout == f"{project}\nhello\nmy project\nsnip\n"
    assert "Read-only file system" in result.stderr and not (project / "new").exists()


@pytest.mark.parametrize(
    "language, code",
    [
        ("shell", "mkdir d; echo x >d/new; rm notes"),
        (
            "python",
            "import os; os.mkdir('d'); open('d/new', 'w').write('x\\n'); os.remove('notes')",
        ),
    ],
)
def test_what_a_run_writes_belongs_to_the_caller(daemon, project, language, code):
    result = daemon.run(language, code, workspace=str(project), tier=WRITE, uid=ALICE, gid=TEAM)
    made = (project / "d/new").stat()

    assert result.status == "ok" and not (project / "notes").exists()
    assert (made.st_uid, made.st_gid, stat.S_IMODE(made.st_mode)) == (ALICE, TEAM, 0o644)


def test_root_acts_as_the_directorys_owner(daemon, project):
    project.chmod(0o700)

    assert shell(daemon, project, "cat notes", uid=0).stdout == "hello\n"
    assert shell(daemon, project, "echo >new", WRITE, uid=0).status == "ok"
    assert (project / "new").stat().st_uid == ALICE


def test_a_run_reads_and_writes_no_more_than_its_caller(daemon, project):
    make(project / "bobs", "secret", 0o600, (BOB, BOB))
    make(project / "roots", "public\n", 0o644, (0, 0))
    make(project / "own", "", 0o600, (ALICE, TEAM))
    result = shell(daemon, project, "cat bobs; cat roots; echo x >>roots; echo x >>own", WRITE)

    assert result.stdout == "public\n" and result.stderr.count("Permission denied") == 2
    assert (project / "own").read_text() == "x\n"


def test_any_directory_that_the_caller_can_read_may_be_read_only(daemon, project):
    assert shell(daemon, project, "cat notes", uid=BOB).stdout == "hello\n"
    os.chown(project, ALICE, TEAM)
    project.chmod(0o750)
    make(project / "shared", "ours\n", 0o640, (ALICE, TEAM))

    assert "Permission denied" in shell(daemon, project, "", uid=BOB).error.message
    assert shell(daemon, project, "cat shared", uid=BOB, groups=[TEAM]).stdout == "ours\n"


def test_the_way_to_it_is_walked_with_the_callers_rights(daemon, project):
    project.parent.chmod(0o700)

    assert shell(daemon, project, "").error.code == "forbidden"


def test_writing_needs_the_owner(daemon, project):
    project.chmod(0o777)

    assert "only its owner" in shell(daemon, project, "", WRITE, uid=BOB).error.message


@pytest.mark.parametrize(
    "path", ["/", "/etc", "/usr/share", "/var", "/proc/1/root", "/snip", "link"]
)
def test_system_directories_are_refused(daemon, project, path):
    (project / "link").symlink_to("/etc")

    assert shell(daemon, project / path, "", uid=0).error.code == "forbidden"


@pytest.mark.parametrize(
    "path, cause",
    [
        ("relative", "absolute"),
        ("{}/../x", ".."),
        ("{}/absent", "No such file"),
        ("{}/notes", "Not a directory"),
        ("/" + "x" * 2000, "longer than"),
    ],
)
def test_a_bad_path_names_its_fault(daemon, project, path, cause):
    assert cause in shell(daemon, path.format(project), "").error.message


def test_policy_narrows_where_a_workspace_may_be(start, project):
    allowed, secret = make(project / "allowed"), make(project / "allowed" / "secret")
    make(allowed / "open")
    (allowed / "out").symlink_to(project)
    daemon = start(f'[defaults]\nworkspace_within = "{allowed}"\nworkspace_never += "{secret}"')

    assert shell(daemon, allowed / "open", "", uid=0).status == "ok"
    for path in (project, secret, allowed, allowed / "out"):
        assert f"{daemon.policy_file}:" in shell(daemon, path, "", uid=0).error.message


def test_links_lead_nowhere_outside(daemon, project):
    canary = make(project.parent / "canary", "secret")
    (project / "absolute").symlink_to(canary)
    (project / "relative").symlink_to("../canary")
    (project / "inner").symlink_to("notes")
    result = shell(daemon, project, "cat absolute relative inner; echo x >absolute", WRITE)

    assert result.stdout == "hello\n" and canary.read_text() == "secret"


@pytest.mark.parametrize("uid, groups", [(ALICE, []), (BOB, [ALICE]), (BOB, []), (0, [])])
def test_sockets_and_fifos_are_closed_when_read_only(daemon, project, uid, groups):
    code = """
import os, socket
for action in (lambda: socket.socket(socket.AF_UNIX).connect("sock"), lambda: os.open("fifo", 1)):
    try:
        print(action() or "connected")
    except PermissionError:
        print("closed")
"""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(project / "sock"))
        listener.listen()
        os.mkfifo(project / "fifo")
        for name in ("sock", "fifo"):
            os.chown(project / name, ALICE, ALICE)
            (project / name).chmod(0o666)
        reader = os.open(project / "fifo", os.O_RDONLY | os.O_NONBLOCK)
        closed = daemon.python(code, workspace=str(project), uid=uid, groups=groups)
        opened = daemon.python(code, workspace=str(project), uid=ALICE, tier=WRITE)
        os.close(reader)

    assert closed.stdout == "closed\nclosed\n" and "closed" not in opened.stdout
    assert opened.status == "ok" and opened.stdout.startswith("connected\n")


def test_a_run_cannot_set_a_set_id_bit_or_make_a_device(daemon, project):
    os.mknod(project / "zero", stat.S_IFCHR | 0o666, os.makedev(1, 5))
    (project / "zero").chmod(0o666)
    result = daemon.python(
        """
import os
os.mkdir("dir", 0o6755)
for action in (
    lambda: os.chmod("notes", 0o4755), lambda: os.chmod("notes", 0o2755),
    lambda: os.chmod("dir", 0o2755), lambda: os.fchmod(os.open("notes", 0), 0o4755),
    lambda: os.open("a", os.O_CREAT, 0o4755), lambda: os.open(".", os.O_TMPFILE | 1, 0o2755),
    lambda: os.mknod("b", 0o104755), lambda: os.mknod("c", 0o20666, 0), lambda: open("zero"),
    lambda: os.chmod("notes", 0o755),
):
    try:
        action()
        print("done")
    except PermissionError:
        print("refused")
""",
        workspace=str(project),
        uid=ALICE,
        tier=WRITE,
    )

    assert result.stdout.split() == ["refused"] * 9 + ["done"]
    assert not any(path.stat().st_mode & 0o6000 for path in project.iterdir())


def test_no_other_call_sets_a_set_id_bit(daemon, project):
    """The C library chooses among several calls, and a run need not use the library."""
    here, create = -100, os.O_CREAT | os.O_WRONLY
    calls = {
        "fchmodat": ({"x86_64": 268, "aarch64": 53}[platform.machine()], here, b"notes", 0o4755),
        "fchmodat2": (452, here, b"notes", 0o4755, 0),
        "openat2": (437, here, b"a", struct.pack("QQQ", create, 0o4755, 0), 24),
    }
    if platform.machine() == "x86_64":
        calls.update(open=(2, b"b", create, 0o4755), creat=(85, b"c", 0o4755))
        calls.update(mknod=(133, b"d", stat.S_IFREG | 0o4755, 0), chmod=(90, b"notes", 0o4755))
    code = f"""
import ctypes
wide = lambda args: [ctypes.c_long(each) if type(each) is int else each for each in args]
print([name for name, args in {calls}.items() if ctypes.CDLL(None).syscall(*wide(args)) >= 0])
"""

    result = daemon.python(code, workspace=str(project), uid=ALICE, tier=WRITE)

    assert result.stdout == "[]\n"
    assert [(path.name, path.stat().st_mode & 0o6000) for path in project.iterdir()] == [
        ("notes", 0)
    ]


def test_chmod_works_in_a_directory_that_is_set_gid_already(daemon, project):
    project.chmod(0o2775)
    code = "mkdir d && chmod 700 d && python3 -Sc \"import os; os.fchmod(os.open('.', 0), 0o2755)\""
    result = shell(daemon, project, code, WRITE)

    assert result.status == "ok" and not denied(result)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (project, project / "d")] == [
        0o2755,
        0o2700,
    ]


@pytest.mark.parametrize("kind", ["directory", "file", "link"])
def test_an_existing_git_stays_read_only(daemon, project, kind):
    git = project / ".git"
    if kind == "link":
        git.symlink_to(make(project / "real").name)
    elif kind == "directory":
        make(git)
    kept = make(git if kind == "file" else git / "config", "kept")
    name = kept.relative_to(project)
    result = shell(
        daemon, project, f"echo x >{name}; rm -rf .git; mv .git x; cat {name}; echo >new", WRITE
    )

    assert result.stdout == "kept" == kept.read_text() and (project / "new").exists()


def test_policy_protects_more_paths_and_their_parents_stay_put(start, project):
    make(make(make(project / "ci") / "jobs") / "deploy", "kept")
    daemon = start("[tier workspace-write]\nworkspace_protect += ci/jobs absent/too")
    result = shell(daemon, project, "echo >ci/jobs/deploy; mv ci x; echo >ci/new", WRITE, uid=0)

    assert result.status == "ok" and (project / "ci/jobs/deploy").read_text() == "kept"


def in_own_mounts(daemon, script):
    """Runs a script in a mount namespace of its own, where `snip` is the client."""
    script = f'snip() {{ {SNIPCTL} exec -n -l sh "$@"; }}\n{script}'
    return subprocess.run(
        ["unshare", "--mount", "bash", "-ec", script],
        env=daemon.env,
        capture_output=True,
        text=True,
    )


def test_the_path_means_what_it_means_to_the_caller(daemon, folder):
    for name in ("host", "container", "host/covered"):
        make(make(folder / name) / "who", name)
    done = in_own_mounts(
        daemon,
        f"""cd {folder}
        mount --bind container host/covered; snip --workspace host -c 'cat covered/who'
        mount --bind container host; snip --workspace host -c 'echo " $(cat who)"'""",
    )

    assert (done.stdout, done.stderr) == ("container container\n", "")


def test_a_sessions_workspace_is_closed_to_another_mount_namespace(start, folder):
    daemon = start()
    make(folder / "who", "host")
    daemon.shell("", session="s", workspace=str(folder))
    done = in_own_mounts(daemon, f"mount -t tmpfs none {folder}; snip --session s -c 'cat who'")

    assert done.stdout == "" and "another mount namespace" in done.stderr
    assert daemon.shell("cat who", session="s").stdout == "host"


def test_a_caller_under_chroot_sees_only_its_own_root(daemon, folder):
    make(make(folder / "data") / "who", "jail")
    program = """
import json, os, socket, sys
connection, path = socket.socket(socket.AF_UNIX), os.open(sys.argv[1], os.O_PATH)
os.chdir("/proc/self/fd")
os.chroot(sys.argv[2])
connection.connect(str(path))
for workspace in ("/data", sys.argv[2]):
    connection.send(json.dumps(dict(language="sh", code="cat who", workspace=workspace)).encode() + b"\\n")
    print(connection.recv(9999).decode(), end="")
"""  # noqa: E501
    inside, outside = subprocess.check_output(
        ["/usr/bin/python3", "-c", program, daemon.socket, folder], text=True
    ).splitlines()

    assert '"stdout":"jail"' in inside and "No such file" in outside


def test_a_mount_that_cannot_be_idmapped_is_named(daemon, project):
    make(project / "odd")
    done = in_own_mounts(
        daemon, f"cd '{project}'; mount -t ramfs none odd; snip --workspace . -c :"
    )

    assert done.returncode == 125 and f"{project}/odd (ramfs) cannot be idmapped" in done.stderr


def test_the_callers_mount_table_never_changes(daemon, project):
    make(project / ".git")
    done = in_own_mounts(
        daemon,
        f"""cd '{project}'; mount --make-rshared /
        before=$(cat /proc/self/mountinfo)
        snip --workspace . --tier {WRITE} -c 'echo; until [ -e go ]; do sleep .05; done' | {{
            read -r; during=$(cat /proc/self/mountinfo); touch go; [ "$during" = "$before" ]; }}
        [ "$(cat /proc/self/mountinfo)" = "$before" ]""",
    )

    assert (done.returncode, done.stderr) == (0, "")


def test_one_runs_workspace_is_in_no_other(daemon, project):
    with Sleeper(daemon, workspace=str(project)) as run:
        assert Path(f"/proc/{run.pid}/root{project}/notes").exists()
        assert daemon.shell(f"ls '{project}'").status == "error"


def test_a_tier_without_workspaces_refuses_one(daemon, project):
    error = daemon.run("lua", "", tier="pure", workspace=str(project)).error

    assert error.code == "forbidden" and "no workspace" in error.message
