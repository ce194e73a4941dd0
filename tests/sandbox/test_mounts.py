"""A request's `mounts` and `cwd`."""

import os

import pytest

CALLER = 4210


@pytest.fixture
def tree(folder):
    for name in "top/work/inner/a", "top/b", "other/c":
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name[-1])
    return folder


def test_mounts_are_read_only_wherever_they_lie(daemon, tree):
    work = tree / "top/work"
    for private in tree / "top", work:
        private.chmod(0o700)
    code = f"cat a ../../b {tree}/other/c; touch x ../y ../../z {tree}/other/x"

    result = daemon.shell(
        code, tier="workspace-write", workspace=str(work), cwd="./inner/",
        mounts=[f"{tree}/other/", f"{work}/inner", f"{tree}/top", str(work)],
    )  # fmt: skip

    assert result.stdout == "abc" and result.stderr.count("Read-only") == 3
    assert (work / "y").exists()


def test_a_mount_is_checked_like_a_workspace(start, tree):
    daemon = start(f"[user {CALLER}]\ntiers = read-only pure\n")
    (tree / "other").chmod(0o700)
    os.symlink("/etc", tree / "link")

    def refusal(path, **fields):
        return daemon.run("lua", "", uid=CALLER, mounts=[str(path)], **fields).error.message

    assert daemon.shell(f"cat {tree}/top/b", uid=CALLER, mounts=[f"{tree}/top"]).stdout == "b"
    assert refusal(tree / "other") == f"mount {tree}/other: Permission denied"
    assert refusal(tree / "none") == f"mount {tree}/none: No such file or directory"
    assert "system directory" in refusal("/etc") and "system directory" in refusal(tree / "link")
    assert "without .." in refusal(tree / "top/../other")
    assert "has no mount" in refusal(tree / "top", tier="pure")
    assert daemon.audit()[0].mounts == [f"{tree}/top"]


def test_a_mount_is_never_attached_through_a_link_in_the_workspace(daemon, tree):
    os.symlink("../other", tree / "top/link")

    error = daemon.shell("", workspace=f"{tree}/top", mounts=[f"{tree}/top/link"]).error

    assert error.code == "bad_request" and "give its real path" in error.message


def test_in_a_draft_only_a_git_directory_is_copy_on_write(daemon, tree):
    (tree / "git/objects").mkdir(parents=True)
    (tree / "git/HEAD").write_text("old\n")
    code = f"echo new > {tree}/git/HEAD; cat {tree}/git/HEAD; touch {tree}/other/x"

    result = daemon.shell(
        code, tier="draft", workspace=f"{tree}/top", mounts=[f"{tree}/git", f"{tree}/other"]
    )

    assert result.stdout == "new\n" and "Read-only" in result.stderr
    assert (tree / "git/HEAD").read_text() == "old\n"


def test_a_session_keeps_its_mounts_and_cwd(start, tree):
    daemon = start()
    mounts = [f"{tree}/other", f"{tree}/top"]
    daemon.shell("", session="s", workspace=f"{tree}/top/work", cwd="inner", mounts=mounts)

    assert daemon.shell("cat a ../../b", session="s").stdout == "ab"
    assert daemon.shell("", session="s", mounts=mounts[::-1]).status == "ok"
    assert "cwd inner, not x" in daemon.shell("", session="s", cwd="x").error.message
    assert "mounts" in daemon.shell("", session="s", mounts=mounts[:1]).error.message


@pytest.mark.parametrize(
    "fields, words",
    [
        ({"cwd": "a"}, "cwd needs a workspace"),
        ({"cwd": "/a"}, "relative"),
        ({"cwd": "a/../.."}, "without .."),
        ({"mounts": "/srv"}, "array"),
        ({"mounts": ["srv"]}, "absolute"),
        ({"mounts": ["/srv\n/etc"]}, "line break"),
        ({"mounts": [f"/srv/{i}" for i in range(17)]}, "more than 16"),
        ({"mounts": [f"/{i}" + "/a" * 400 for i in range(9)]}, "4095 bytes"),
    ],
)
def test_bad_directories_are_refused_by_name(daemon, fields, words):
    assert words in daemon.shell("", **fields).error.message
