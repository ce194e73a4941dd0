"""What the tests of patches share: making trees, comparing them, and both ways to apply one."""

import os
import shutil
import stat
import subprocess
import tempfile

from harness import BUILD, PATIENCE

APPLY = BUILD / "tests/apply"
GIT_ENV = {"PATH": "/usr/bin:/bin", "GIT_CONFIG_NOSYSTEM": "1"}
GIT = "git -c user.name=test -c user.email=test@test.invalid -c protocol.file.allow=always"


def sh(folder, script):
    """Runs a script on the host, where git has an identity and no settings of the machine's."""
    script = f'git() {{ command {GIT} "$@"; }}\n{script}'
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=GIT_ENV, capture_output=True, umask=0o022
    )
    assert done.returncode == 0, done.stderr


def tree(folder, folders=False):
    """Each file's content and whether it is executable, and each link's target; nothing of .git."""
    found = {}
    for top, directories, files in os.walk(folder):
        directories[:] = [name for name in directories if name != ".git"]
        for path in (os.path.join(top, name) for name in directories + files if name != ".git"):
            mode, name = os.lstat(path).st_mode, os.path.relpath(path, folder)
            if stat.S_ISLNK(mode):
                found[name] = os.readlink(path)
            elif stat.S_ISREG(mode):
                with open(path, "rb") as file:
                    found[name] = (file.read(), bool(mode & 0o100))
            elif folders:
                found[name] = None
    return found


def apply(folder, patch, **options):
    """Through the clients' library. `listed` is what that says the patch changes."""
    with APPLY.open("rb") as program:  # another user may not be able to reach the build
        done = subprocess.run(
            [f"/proc/self/fd/{program.fileno()}", folder], pass_fds=[program.fileno()],
            input=patch.encode(), capture_output=True, timeout=PATIENCE, umask=0o022, **options,
        )  # fmt: skip
    assert done.returncode in (0, 1) and b"Sanitizer" not in done.stderr, done.stderr
    lines = done.stdout.decode(errors="replace").split("\0")[:-1]
    done.listed = {path: change for change, path in (line.split(" ", 1) for line in lines)}
    done.why = done.stderr.decode(errors="replace")
    return done


def after_git_apply(folder, patch):
    """The tree that `git apply` makes of a copy, with no attributes in force."""
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(folder, f"{scratch}/copy", symlinks=True)
        sh(scratch, "git init -q --bare git; echo '* -text -filter' >git/info/attributes")
        command = ["git", "--git-dir=../git", "--work-tree=.", "apply", "--allow-empty"]
        done = subprocess.run(
            command, cwd=copy, env=GIT_ENV, input=patch.encode(), capture_output=True
        )
        assert done.returncode == 0, (done.stderr, patch)
        return tree(copy)


def changes(result):
    return {each["path"]: each["change"] for each in result.changes}
