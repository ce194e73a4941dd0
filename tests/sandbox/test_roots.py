"""Runs without a workspace get copies of one root, which must always be as if built just now."""

import os
import shutil
import subprocess
import tempfile

import host
import pytest
from harness import wait_until

pytestmark = pytest.mark.guest

ROOT_ID = "stat -c %d-%.9Z /"
# Any mount on the host would have the root built anew.
APART = ["unshare", "--mount"]
# The daemon has the folder at /mnt, since whatever lies in /var/tmp is mounted for each run.
AT_MNT = [*APART, "sh", "-c", 'mount --bind "$0" /mnt && exec "$@"']


@pytest.fixture
def start_at_mnt(start, folder):
    return lambda policy: start(f"[defaults]\npool = 0\n{policy}", wrapper=[*AT_MNT, folder])


@pytest.fixture
def workspace():
    """One that needs a mount point in the root."""
    with tempfile.TemporaryDirectory(prefix="snipd-test-", dir="/var") as path:
        yield path


def out(daemon, code, **fields):
    result = daemon.shell(code, **fields)
    assert result.status == "ok", result
    return result.stdout


def test_runs_share_a_root_but_nothing_that_can_be_written(start):
    daemon = start(wrapper=APART)
    assert out(daemon, ROOT_ID) == out(daemon, ROOT_ID)
    with host.Sleeper(daemon) as one, host.Sleeper(daemon) as two:
        tables = [host.read(f"/proc/{run.pid}/mountinfo").splitlines() for run in (one, two)]

    first, second = ([line.split() for line in table] for table in tables)
    shared = {mount[2] for mount in first} & {mount[2] for mount in second}
    assert [mount[4] for mount in first if mount[2] in shared and "rw" in mount[5]] == []
    assert [mount[4] for mount in first].count("/proc") == 1


def test_a_shared_root_looks_like_a_runs_own(start, folder):
    daemon = start()
    look = """
        cut -d' ' -f5,6 /proc/self/mountinfo | grep -v snipd-test- | sort |
            while read -r path options; do [ -f "$path" ] || echo "$path $options"; done
        find / /snip /dev/shm -xdev ! -type l -printf '%p %M\\n' -o -printf '%p %l\\n' | sort
        cat /etc/passwd /etc/hosts; ls /.. /proc/../.. /usr/../../..
    """
    shared = out(daemon, f"{{ {look} }} | grep -v '^/snip/var-tmp/'")

    assert shared == out(daemon, f"{{ {look} }} | grep -v '^/snip/var-tmp/'", workspace=str(folder))
    assert "/etc/passwd -rw-r--r--" in shared


def test_a_workspace_leaves_no_trace_in_the_shared_root(start, workspace):
    daemon = start(wrapper=APART)
    before = out(daemon, f"ls -R /var/ | grep -c snipd-test; {ROOT_ID}")
    assert host.parked(daemon)
    assert out(daemon, "pwd", workspace=workspace) == f"{workspace}\n"

    with daemon.connect() as connection:
        # The pool goes back to the shared root once workspaces have stopped coming.
        code = f"ls -R /var/ | grep -c snipd-test; {ROOT_ID}"
        after = [connection.ask(language="shell", code=code).stdout for _ in range(75)]
    assert {each.split()[0] for each in after} == {"0"} and after[0] != after[-1] == before


def test_what_is_replaced_added_or_removed_shows_in_the_next_sandbox(start_at_mnt, folder):
    for name in "one", "two", "dir":
        (folder / name).mkdir()
        (folder / name / "text").write_text(f"{name} ")
    (folder / "file").write_text("file ")
    (folder / "link").symlink_to("one")
    (folder / "current").symlink_to("one")
    daemon = start_at_mnt(
        "system += /mnt/one /mnt/two /mnt/dir /mnt/file /mnt/link /mnt/later /mnt/any*\n"
        "mounts = /mnt/current:/opt/current"
    )

    def seen():
        paths = "/mnt/{dir/text,file,link/text,later,any*} /opt/current/text"
        words, identity = out(daemon, f"cat {paths}; echo; {ROOT_ID}").splitlines()
        assert out(daemon, ROOT_ID).strip() == identity
        return words.strip()

    assert seen() == "dir file one one"
    shutil.rmtree(folder / "dir")
    (folder / "dir").mkdir()
    (folder / "dir/text").write_text("DIR ")
    assert seen() == "DIR file one one"
    (folder / "new").write_text("FILE ")
    (folder / "new").rename(folder / "file")
    assert seen() == "DIR FILE one one"
    (folder / "link").unlink()
    (folder / "link").symlink_to("two")
    assert seen() == "DIR FILE two one"
    (folder / "current").unlink()
    (folder / "current").symlink_to("two")
    assert seen() == "DIR FILE two two"
    (folder / "later").write_text("later ")
    assert seen() == "DIR FILE two later two"
    (folder / "anything").write_text("any ")
    assert seen() == "DIR FILE two later any two"
    (folder / "file").unlink()
    assert seen() == "DIR two later any two"


def test_a_mount_beneath_a_part_shows_in_the_next_sandbox(start_at_mnt, folder):
    (folder / "sub").mkdir()
    (folder / "sub/covered").touch()
    daemon = start_at_mnt("mounts = /mnt")
    beside_daemon = ["nsenter", "--mount", "--target", str(daemon.process.pid)]

    assert out(daemon, "ls /mnt/sub") == "covered\n"
    subprocess.run([*beside_daemon, "mount", "-t", "tmpfs", "tmpfs", "/mnt/sub"], check=True)
    assert out(daemon, "ls /mnt/sub; touch /mnt/sub/x 2>&1 | grep -o Read-only") == "Read-only\n"
    subprocess.run([*beside_daemon, "umount", "/mnt/sub"], check=True)
    assert out(daemon, "ls /mnt/sub") == "covered\n"


def test_a_part_within_another_survives_a_new_mount_point(start_at_mnt, folder):
    for name in "outer/point", "inner":
        (folder / name).mkdir(parents=True)
    (folder / "inner/text").write_text("inner")
    daemon = start_at_mnt("mounts = /mnt/outer:/opt /mnt/inner:/opt/point")

    assert out(daemon, "cat /opt/point/text") == "inner"
    (folder / "outer/point").rename(folder / "outer/moved")
    (folder / "outer/point").mkdir()
    assert out(daemon, "cat /opt/point/text; ls /opt/moved") == "inner"


def test_what_the_host_masks_in_proc_is_never_shown(start):
    mask = 'mount --bind /dev/null /proc/uptime && exec "$@"'
    daemon = start(wrapper=[*APART, "sh", "-c", mask, "sh"])

    assert "mount proc: Operation not permitted" in daemon.shell("cat /proc/uptime").error.message


def test_a_pattern_finds_a_file_that_appears_in_a_directory_just_read(start, folder):
    (folder / "etc").mkdir()
    daemon = start(f"[defaults]\npool = 0\nsystem += {folder}/etc/*.conf")

    for count in range(4):
        assert len(daemon.shell(f"ls {folder}/etc").stdout.split()) == count
        (folder / f"etc/{count}.conf").touch()


def test_paths_that_differ_only_in_case_are_both_shown(start_at_mnt, folder):
    for name in "r", "R":
        (folder / name).write_text(name)

    assert out(start_at_mnt("system += /mnt/r /mnt/R /mnt/r"), "cat /mnt/r /mnt/R") == "rR"


def test_a_copy_of_a_small_file_in_etc_is_like_the_file_and_follows_it(start_at_mnt, folder):
    for name, mode in ("open", 0o444), ("closed", 0o640):
        (folder / name).write_text("one\n")
        (folder / name).chmod(mode)
        os.utime(folder / name, (86400, 86400))
    daemon = start_at_mnt("system += /mnt/open:/etc/open /mnt/closed:/etc/closed")
    look = "cd /etc; stat -c '%A %U %s %Y' open; cat open closed; echo >open; true"

    def is_copied():
        return " /etc/open " not in out(daemon, "cat /proc/self/mountinfo")

    wait_until(is_copied, "the file to have stood unchanged")
    assert out(daemon, look) == "-r--r--r-- nobody 4 86400\none\n"
    (folder / "open").write_text("two\n")
    assert out(daemon, "cat /etc/open") == "two\n"
    wait_until(is_copied, "the file to have stood unchanged")
    assert out(daemon, "cat /etc/open") == "two\n"
    (folder / "open").chmod(0o600)
    assert out(daemon, "cat /etc/open /etc/closed; true") == ""


def test_sandboxes_that_are_built_ahead_soon_see_a_change_and_have_every_part(start, folder):
    (folder / "one").write_text("one")
    (folder / "scratch").write_text("+")
    (folder / "current").symlink_to("one")
    mounts = "mounts = /mnt/current:/opt/current\nsystem += /mnt/scratch:/tmp/scratch"
    daemon = start(f"[defaults]\n{mounts}", wrapper=[*AT_MNT, folder])

    def seen():
        code = "test -d /snip/lib/python && cat /opt/current /tmp/scratch"
        result = daemon.run("shell", code, cases=[{"stdin": ""}] * 20)
        return {case["stdout"] for case in result.cases}

    assert seen() == {"one+"}
    (folder / "two").write_text("two")
    (folder / "next").symlink_to("two")
    (folder / "next").rename(folder / "current")
    wait_until(lambda: seen() == {"two+"}, "the parked sandboxes to be used up")
