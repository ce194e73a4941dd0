"""What the tests of --project share: a caller who is not root, and ways to furnish a home."""

import re
import shutil
import subprocess

import pytest
from harness import PATIENCE, SNIPCTL, Daemon

CALLER = 4220
POLICY = f"[user {CALLER}]\nlanguages = *\ntiers = pure read-only workspace-write draft\n"
# Shell functions. An interpreter of `install_python` is the system's, but knows its own prefix.
TOOLS = """
install_python() {
    mkdir -p "$1/bin" "$1/lib"
    cp /usr/bin/python3 "$1/bin/python3"
    ln -s python3 "$1/bin/python"
    ln -s "$(/usr/bin/python3 -Sc 'import os; print(os.path.dirname(os.__file__))')" "$1/lib/"
}
make_venv() {
    "$1" -m venv --without-pip "${@:2}"
    echo 'N = 8' > "$(echo "$2"/lib/python3*/site-packages)/onlyhere.py"
}
make_repository() {
    git init -q -b main "$1"
    mkdir -p "$1/pkg/web"
    echo one > "$1/pkg/web/a.txt"
    git -C "$1" add .
    git -C "$1" commit -qm first
}
program() {
    printf '#!/bin/sh\\necho %s\\n' "$2" | install -D /dev/stdin "$1"
}
canary() {
    for path; do echo CANARY | install -D -m 600 /dev/stdin "$path"; done
}
git() {
    command git -c user.name=test -c user.email=test@test.invalid \\
        -c protocol.file.allow=always "$@"
}
"""


class User:
    """Has a private home, and `env` as its environment."""

    def __init__(self, daemon, folder):
        self.home = folder / "me"
        self.home.mkdir(mode=0o700)
        shutil.chown(self.home, CALLER, CALLER)
        # The build may lie where this user cannot go.
        self.snipctl = shutil.copy(SNIPCTL, folder)
        self.env = {"HOME": self.home, "PATH": "/usr/bin:/bin", "SNIP_SOCKET": daemon.socket}

    def call(self, *command, stdin="", **env):
        return subprocess.run(
            command, cwd=self.home, env={**self.env, **env}, input=stdin, capture_output=True,
            text=True, user=CALLER, group=CALLER, extra_groups=[], umask=0o022, timeout=PATIENCE,
        )  # fmt: skip

    def sh(self, script):
        done = self.call("bash", "-ec", TOOLS + script)
        assert done.returncode == 0, done.stderr

    def put_on_path(self, name):
        self.env["PATH"] = f"{self.home / name}:{self.env['PATH']}"

    def exec(self, language, code, *flags, **env):
        """`notes` is what snipctl itself said, with ~ for the home."""
        done = self.call(self.snipctl, "exec", "--lang", language, "-c", code, *flags, **env)
        done.stdout = done.stdout.replace(str(self.home), "~")
        done.stderr = done.stderr.replace(str(self.home), "~")
        done.notes = re.findall(r"^snipctl: (.*)", done.stderr, re.M)
        return done

    def out(self, language, code, *flags, **env):
        done = self.exec(language, code, *flags, **env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def canaries(self, *flags):
        """Those that a run can find."""
        code = f"grep -rlsx CANARY {self.home}; echo looked"
        found = self.out("shell", code, *flags).splitlines()
        assert found.pop() == "looked"
        return found


@pytest.fixture(scope="module", name="users_daemon")
def users_daemon_fixture():
    daemon = Daemon(POLICY)
    yield daemon
    daemon.stop()


@pytest.fixture(name="user")
def user_fixture(users_daemon, folder):
    return User(users_daemon, folder)
