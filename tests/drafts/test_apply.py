"""A patch is hostile, and is applied whole or not at all."""

import hashlib
import os
import resource
import signal
import struct
import subprocess
import zlib
from base64 import b85encode

import pytest
from harness import PATIENCE
from patches import APPLY, apply, sh, tree

NONE = "0" * 40
USER = 4321


def blob(data):
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def part(path, old=None, new=None, mode="100644"):
    """Changes a file of one line. A link's has no newline."""
    end = "\n\\ No newline at end of file\n" if mode == "120000" else "\n"
    ids = [blob((text + "\n" * (end == "\n")).encode()) if text else NONE for text in (old, new)]
    index = f"index {ids[0]}..{ids[1]}"
    kind = f"{'deleted' if old else 'new'} file mode {mode}\n{index}"
    if old and new:
        kind = f"{index} {mode}"
    return (
        f"diff --git a/{path} b/{path}\n{kind}\n"
        f"--- {f'a/{path}' if old else '/dev/null'}\n+++ {f'b/{path}' if new else '/dev/null'}\n"
        f"@@ -{1 if old else '0,0'} +{1 if new else '0,0'} @@\n"
        + (f"-{old}{end}" if old else "") + (f"+{new}{end}" if new else "")
    )  # fmt: skip


def binary(kind, data, new, size=None):
    """Changes the file `a` of the project."""
    packed = zlib.compress(data)
    line = chr(ord("A") + len(packed) - 1) + b85encode(packed, pad=True).decode()
    ids = blob(b"a\n") + ".." + blob(new)
    return (
        f"diff --git a/a b/a\nindex {ids} 100644\nGIT binary patch\n"
        f"{kind} {size or len(data)}\n{line}\n\n"
    )


GOOD = part("first", new="1") + part("d/c", old="c") + part("n/e/w", new="2") + part("b", "b", "B")


@pytest.fixture
def project(folder):
    sh(folder, "mkdir -p outside project/{d,.git/hooks}; echo x >outside/x; cd project\n"
       "echo a >a; echo b >b; echo c >d/c; echo x >.git/config; ln -s ../outside out")  # fmt: skip
    return folder / "project"


def snapshot(project):
    inodes = {path: path.lstat().st_ino for path in project.parent.rglob("*")}
    return tree(project.parent, folders=True), tree(project / ".git"), inodes


def refusal(project, patch, **options):
    before = snapshot(project)
    done = apply(project, patch, **options)

    assert done.returncode == 1 and snapshot(project) == before
    return done.why


def test_what_is_listed_is_what_is_applied(project):
    done = apply(project, GOOD + binary("delta", b"\2\3\x90\2\1!", b"a\n!"))

    assert done.listed == {
        "a": "modified", "b": "modified", "d/c": "deleted", "first": "added", "n/e/w": "added",
    }  # fmt: skip
    assert tree(project, folders=True) == {
        "a": (b"a\n!", False), "b": (b"B\n", False), "first": (b"1\n", False), "n": None,
        "n/e": None, "n/e/w": (b"2\n", False), "out": "../outside",
    }  # fmt: skip


HOSTILE = {
    "above": (part("../outside/y", new="y"), "not a plain relative path"),
    "absolute": (part("/dev/null/y", new="y"), "not a plain relative path"),
    "git": (part(".git/hooks/pre-commit", new="y"), "belongs to git"),
    "git in capitals": (part("d/.GiT/config", new="y"), "belongs to git"),
    "git file": (part("d/.git", new="gitdir: .."), "belongs to git"),
    "through a link": (part("out/y", new="y"), "through a link"),
    "change through a link": (part("out/x", "x", "y"), "out/x changed"),
    "delete through a link": (part("out/x", old="x"), "out/x changed"),
    "through its own link": (
        part("l", new="../outside", mode="120000") + part("l/y", new="y"),
        "in the way",
    ),
    "over its own directory": (part("n", new=".git", mode="120000"), "in the way"),
    "twice": (part("b", "b", "C"), "changed twice"),
    "another name below": (part("a", "a", "A").replace("+++ b/a", "+++ b/z"), "malformed"),
    "NUL in a name": (part("z", new="z").replace("a/z b/z", '"a/z\\000" "b/z\\000"'), "malformed"),
    "text between": ("a comment\n" + part("a", "a", "A"), "malformed"),
    "a line too many": (part("a", "a", "A") + "+hidden\n", "malformed"),
    "cut short": (part("a", "a", "A")[:-2], "malformed"),
    "set-uid": (part("z", new="z", mode="104755"), "malformed"),
    "submodule": (part("z", new="z", mode="160000"), "malformed"),
    "false old line": (part("a", "a", "A").replace("-a\n", "-z\n"), "do not match"),
    "false new id": (part("a", "a", "A").replace("+A\n", "+Z\n"), "do not match"),
    "deletion not shown": (part("a", old="a").partition("---")[0], "do not match"),
    "bomb": (binary("literal", b"x", b"x", size=10**10), "too large"),
    "copy past the end": (binary("delta", b"\2\3\x91\1\3", b"x"), "do not match"),
}


@pytest.mark.parametrize("case", HOSTILE)
def test_a_hostile_patch_changes_nothing(project, case):
    patch, why = HOSTILE[case]

    assert why in refusal(project, GOOD + patch)


def test_a_git_directory_is_known_by_any_name(project):
    sh(project, "mkdir -p sub/store; ln -s store sub/.git")

    assert "not permitted" in refusal(project, part("sub/store/config", new="y"))
    sh(project, "mkdir -p tree/deep/bare; echo gitdir: deep/bare >tree/.git")
    assert "not permitted" in refusal(project, part("tree/deep/bare/hooks/pre-commit", new="y"))
    assert "belongs to git" in apply(project / ".git", part("config", "x", "y")).why
    assert apply(project, part("sub/.gitignore", new="y")).why == ""


@pytest.mark.parametrize(
    "since, named",
    [
        ("echo z >b; echo z >d/c; echo 1 >first", "first, d/c, b changed"),
        ("chmod +x b", "b changed"),
        ("rm b", "b changed"),
        ("mv b real; ln -s real b", "b changed"),
        ("rm b; mkfifo b", "b changed"),
        ("echo n >n", "n/e/w changed"),
        ("mkdir first; echo kept >first/ignored", "first: something is in the way"),
    ],
)
def test_files_that_have_changed_since_are_named(project, since, named):
    sh(project, since)

    assert refusal(project, GOOD).startswith(named)


def test_a_write_that_fails_changes_nothing(project):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    patch = GOOD + part("z", new="z" * 200)
    assert "z: File too large" in refusal(project, patch, preexec_fn=limit)


def test_the_caller_applies_with_only_their_own_rights(project):
    sh(project, f"chown -R {USER} .; mkdir roots")
    patch = GOOD + part("roots/z", new="z")

    assert "roots/z: Permission denied" in refusal(project, patch, user=USER)
    assert apply(project, GOOD, user=USER).why == ""


def test_ctrl_c_leaves_all_or_nothing(project):
    names = [f"d/{number}" for number in range(300)]
    sh(project, "echo old | tee " + " ".join(names))
    before = tree(project, folders=True)
    streams = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL}
    with subprocess.Popen([APPLY, project], **streams) as run:
        run.stdin.write("".join(part(name, "old", "new") for name in names).encode())
        old = os.open(project / names[0], os.O_RDONLY)
        run.stdin.close()
        while run.poll() is None and os.readlink(f"/proc/self/fd/{old}").endswith(names[0]):
            pass  # until the first file has been moved
        os.close(old)
        run.send_signal(signal.SIGINT)
        assert run.wait(PATIENCE) in (0, -signal.SIGINT)

    after = before | dict.fromkeys(names, (b"new\n", False))
    assert tree(project, folders=True) in (before, after)


def test_modes_and_owners_are_kept_and_new_files_take_their_directorys_owner(project):
    sh(project, f"chown {USER}:{USER} .; chown 77:88 a b; chmod 640 a; chmod 6750 b; ln b twin")
    same = blob(b"a\n")
    patch = f"diff --git a/a b/a\nold mode 100644\nnew mode 100755\nindex {same}..{same}\n"
    patch += part("b", "b", "B", mode="100755") + part("n/w", new="w")
    assert apply(project, patch + part("l", new="a", mode="120000")).why == ""

    found = [(project / name).lstat() for name in ("a", "b", "n", "n/w", "l")]
    assert [(each.st_mode & 0o7777, each.st_uid, each.st_gid) for each in found] == [
        (0o750, 77, 88), (0o750, 77, 88), (0o755, USER, USER), (0o644, USER, USER),
        (0o777, USER, USER),
    ]  # fmt: skip
    assert (project / "twin").read_text() == "b\n"


def test_an_access_list_is_kept(project):
    entries = [(1, 6, -1), (2, 6, USER), (4, 0, -1), (16, 6, -1), (32, 0, -1)]
    rights = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
    os.setxattr(project / "b", "system.posix_acl_access", rights)

    assert apply(project, GOOD).why == ""
    assert os.getxattr(project / "b", "system.posix_acl_access") == rights
