"""What can be tried of the image and the pod's scripts without a container."""

import contextlib
import re
import shutil
import subprocess

import pytest
from commands import call
from harness import PATIENCE, ROOT, SNIPD, wait_until
from kubelet import project

FOLLOW = ROOT / "systemd/kubernetes/follow-changes"


def language(name):
    return {f"{name}.conf": f"[language {name}]\ncommand = cat {{file}}\n"}


@pytest.fixture
def follow(start, folder):
    """Starts a daemon on a copy of folder/volume, and the script that follows that."""
    with contextlib.ExitStack() as stack:

        def begin():
            paths = folder / "volume", folder / "copies/current"
            call(FOLLOW, *paths)
            daemon = start(args=["--policy-dir", paths[1]])
            command = [FOLLOW, *paths, str(daemon.process.pid), folder / "limit"]
            follower = stack.enter_context(subprocess.Popen(command))
            stack.callback(follower.kill)
            return daemon, follower

        yield begin


def has(daemon, name):
    return daemon.run(name, "text").get("stdout") == "text"


def test_keys_that_come_and_go_are_followed_and_a_bad_version_changes_nothing(follow, folder):
    project(folder / "volume", language("one"))
    daemon, _ = follow()
    assert has(daemon, "one")

    project(folder / "volume", {**language("two"), "bad.conf": "[defaults]\nmemroy = 1G\n"})
    wait_until(lambda: "bad.conf:2" in daemon.log(), "the complaint")
    assert has(daemon, "one") and not has(daemon, "two")

    project(folder / "volume", language("two"))
    wait_until(lambda: has(daemon, "two"), "the reload")
    assert not has(daemon, "one") and daemon.ask(op="status").reloads == 1

    project(folder / "volume", {})
    wait_until(lambda: not has(daemon, "two"), "an empty policy")


def test_only_root_can_write_the_copy_and_old_ones_are_removed(folder):
    for name in "one", "two":
        project(folder / "volume", language(name))
        (folder / f"volume/{name}.conf").chmod(0o666)
        call(FOLLOW, folder / "volume", folder / "copies/current", umask=0)

    made = [path for path in folder.glob("copies/**/*") if not path.is_symlink()]
    assert sorted(path.stat().st_mode & 0o777 for path in made) == [0o644, 0o700]
    assert (folder / "copies/current/two.conf").read_text() == language("two")["two.conf"]


def test_a_volume_of_plain_files_is_followed_too_and_so_is_a_limit(follow, folder):
    (folder / "volume").mkdir()
    daemon, _ = follow()

    (folder / "one.conf").write_text(language("one")["one.conf"])
    (folder / "one.conf").rename(folder / "volume/one.conf")
    wait_until(lambda: has(daemon, "one"), "the reload")
    (folder / "limit").write_text("1073741824\n")

    wait_until(lambda: daemon.ask(op="status").reloads == 2, "another reload")


def test_a_daemon_does_not_outlive_its_follower(follow, folder):
    project(folder / "volume", {})
    daemon, follower = follow()
    project(folder / "volume", language("one"))
    wait_until(lambda: has(daemon, "one"), "the reload")

    follower.terminate()

    assert daemon.process.wait(PATIENCE) == 0


def test_a_missing_volume_is_no_empty_policy(folder):
    done = call(FOLLOW, folder / "absent", folder / "copies/current", check=False)

    assert done.returncode == 1 and "absent" in done.stderr and not list(folder.glob("copies/*"))


def test_a_pod_without_the_nodes_lock_does_not_start(folder):
    script = 'mount -t tmpfs none /run && touch /run/snipd-ids.lock && exec "$@"'
    command = "unshare", "--mount", "sh", "-c", script, "-", FOLLOW.with_name("start-in-pod")

    done = call(*command, folder, check=False)

    assert done.returncode == 1 and "mount the node's /run/snipd-ids.lock" in done.stderr


def test_the_pods_policy_has_no_warning_alone_or_with_the_trainers_recipe(folder):
    for path in FOLLOW.with_name("10-pod.conf"), ROOT / "policy/recipes/trainers/50-trainers.conf":
        shutil.copy(path, folder)

        done = call(SNIPD, "--check", "--policy-dir", folder)

        assert (done.stdout, done.stderr) == ("The policy is valid.\n", "")


def test_the_image_has_each_package_that_the_shipped_policy_asks_for():
    listed = re.search(r'ARG TOOLCHAINS="([^"]*)"', (ROOT / "systemd/Containerfile").read_text())[1]
    policy = "".join(path.read_text() for path in ROOT.glob("policy/*.conf"))
    wanted = " ".join(re.findall(r"^install = sudo apt install (.*)", policy, re.M)).split()

    assert set(wanted) - set(listed.split()) == {"bash"}  # every Debian has it
