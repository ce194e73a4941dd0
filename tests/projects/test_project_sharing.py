"""--project shares what a project needs from outside its folder, and nothing that it only names."""

import os

import pytest
from projects import user_fixture, users_daemon_fixture  # noqa: F401
from snipctl_support import TROUBLE

LOG = "git log --format=%s"
SECRETS = "canary .ssh/id .netrc .aws/credentials notes/diary\n"
WORKTREE = "make_repository app; git -C app worktree add -q ../side\n"
RUST = f"1.70.0-{os.uname().machine}-unknown-linux-gnu"
STABLE = f"stable-{os.uname().machine}-unknown-linux-gnu"


def test_a_subdirectory_brings_its_work_tree(user):
    user.sh("""
        make_repository app; mkdir -p app/node_modules/pad-it
        echo 'module.exports = n => String(n).padStart(3, "0")' > app/node_modules/pad-it/index.js
    """)

    done = user.exec("js", "console.log(require('pad-it')(7), process.cwd())", "-p", "app/pkg/web")

    assert done.stdout == "007 ~/app/pkg/web\n"
    assert done.notes == ["sharing the project: ~/app, starting in pkg/web"]
    assert user.out("shell", "pwd", "-p", "app/pkg", "--cwd", "web") == "~/app/pkg/web\n"


def test_a_draft_can_commit_with_no_identity(user):
    user.sh("make_repository app")
    code = f"echo two >> pkg/web/a.txt; git commit -qam second && {LOG}"

    assert user.out("shell", code, "-p", "app", "-t", "draft") == "second\nfirst\n"
    assert user.out("shell", LOG, "-p", "app") == "first\n"


@pytest.mark.parametrize(
    "script, git",
    [
        (WORKTREE, "app/.git"),
        (WORKTREE + "echo 'gitdir: ../app/.git/worktrees/side' > side/.git", "app/.git"),
        (WORKTREE + r"sed -i 's/$/\r/' side/.git", "app/.git"),
        ("make_repository a; git clone -q --bare a app; git -C app worktree add -q ../side", "app"),
    ],
    ids=["plain", "relative", "CRLF", "bare"],
)
def test_a_linked_worktree_brings_its_git_directory_and_no_more(user, script, git):
    user.sh(script + "\n[ -e app/HEAD ] || canary app/.env")
    code = f"echo two >> pkg/web/a.txt; git commit -qam second && {LOG}"

    done = user.exec("shell", f"git status --short; {LOG}", "--project", "side")

    assert (done.stdout, done.notes[1:]) == ("first\n", [f"sharing the git directory: ~/{git}"])
    assert user.out("shell", code, "--project", "side", "-t", "draft") == "second\nfirst\n"
    assert user.out("shell", LOG, "--project", "side") == "first\n"
    assert user.canaries("--project", "side") == []


def test_a_submodule_brings_its_git_directory(user):
    user.sh("make_repository lib; make_repository app; git -C app submodule -q add ~/lib lib")

    assert user.out("shell", LOG, "--project", "app/lib") == "first\n"


def test_workspace_shares_only_its_folder(user):
    user.sh(WORKTREE + "make_venv python3 env; ln -s ../env side/.venv; canary env/a app/.git/a")

    assert user.canaries("--workspace", "side") == []
    assert sorted(user.canaries("--project", "side")) == ["~/app/.git/a", "~/env/a"]


FAKE = "mkdir -p app/.venv/bin; "
HOSTILE = {
    "link to the home": "ln -s ~ app/.venv",
    "link above the home": "ln -s ~/.. app/.venv",
    "link to the root": "ln -s / app/.venv",
    "link to keys": "ln -s ../.ssh app/.venv",
    "link to a folder": "ln -s ../notes app/.venv",
    "home that is an environment": "make_venv python3 ~; ln -s ~ app/.venv",
    "environment with credentials": "make_venv python3 e; canary e/pip.conf; ln -s ../e app/.venv",
    "project that is an environment": "make_venv python3 e; canary e/.env; ln -s ../e app/.venv",
    "conda's base": "install_python c; mkdir c/conda-meta; touch c/conda-meta/history\n"
    "canary c/.condarc c/envs/other/a; ln -s ../c app/.venv",
    "~/.local": "install_python .local; canary .local/{share,lib}/a; ln -s ~/.local app/.venv",
    "installation among files": "install_python t; canary t/token; ln -s ../t app/.venv",
    "installation of links": "install_python t; ln -s ../.ssh t/include; ln -s ../t app/.venv",
    "cfg names the home": FAKE + "program bin/python3 x; echo home = ~/bin > app/.venv/pyvenv.cfg",
    "cfg names keys": FAKE + "echo home = ~/.ssh/bin > app/.venv/pyvenv.cfg",
    "cfg climbs": FAKE + "echo home = ~/app/.venv/../../.aws/x > app/.venv/pyvenv.cfg",
    "cfg names a link": FAKE + "ln -s ~/.ssh app/k; echo home = ~/app/k/b > app/.venv/pyvenv.cfg",
    "cfg is a link": FAKE + "ln -s ~/.netrc app/.venv/pyvenv.cfg",
    "interpreter among keys": FAKE + "ln -s ~/.ssh/bin/python app/.venv/bin/python",
    "interpreter is a key": FAKE + "ln -s ~/.ssh/id app/.venv/bin/python",
    "bin is a link": "mkdir app/.venv; touch app/.venv/pyvenv.cfg; ln -s ~/.ssh app/.venv/bin",
    "git names the home": "echo gitdir: ~ > app/.git",
    "git names keys": "echo gitdir: ../.ssh > app/.git",
    "another's repository": "make_repository o; canary o/.git/a; echo gitdir: ~/o/.git > app/.git",
    "link to a repository": "make_repository o; canary o/.git/a; ln -s ../o/.git app/.git",
    "another's worktree": "make_repository o; git -C o worktree add -q ../w; canary o/.git/a\n"
    "cp w/.git app/.git",
    "own commondir": "make_repository o; canary o/.git/a; git init -q app\n"
    "echo ~/o/.git > app/.git/commondir; echo ~/o/.git/objects > app/.git/objects/info/alternates",
    "home is a work tree": "git init -q .",
}


@pytest.mark.parametrize("trick", HOSTILE)
def test_a_hostile_project_brings_in_no_secret(user, trick):
    user.sh(f"{SECRETS}canary app/own\n{HOSTILE[trick]}")

    assert user.canaries("--project", "app") == ["~/app/own"]


def test_what_is_refused_is_named_and_stays_text(user):
    user.sh(r"mkdir app $'a\e[2Jb'; ln -s $'../a\e[2Jb' app/.venv")

    done = user.exec("shell", "", "--project", "app")

    assert done.notes[1].startswith("not sharing ~/a") and "--mount" in done.notes[1]
    assert "\x1b" not in done.stderr


@pytest.mark.parametrize(
    "flags, words",
    [
        (["--project", "."], "home directory"),
        (["--project", "none"], "No such file"),
        (["--project", "app/file"], "Not a directory"),
        (["--project", "app", "--workspace", "app"], "not both"),
        (["--project", "app", "--cwd", ".."], "outside the workspace"),
        (["--cwd", "app"], "needs --project"),
        (["--mount", "none"], "No such file"),
    ],
)
def test_a_wrong_flag_is_explained(user, flags, words):
    user.sh("mkdir app; touch app/file")

    done = user.exec("shell", "echo ran", *flags)

    assert (done.returncode, done.stdout) == (TROUBLE, "") and words in done.stderr


def test_nvms_node_is_the_one_that_runs(user):
    user.sh("mkdir app; program .nvm/versions/node/v9/bin/node nine; canary .npmrc .nvm/a")
    user.put_on_path(".nvm/versions/node/v9/bin")

    done = user.exec("shell", "node", "--project", "app")

    assert done.stdout == "nine\n"
    assert done.notes[1:] == [
        "sharing nvm's node, for shell but not javascript: ~/.nvm/versions/node/v9"
    ]
    assert "workspace" in user.exec("js", "", "--project", "app", "--tier", "pure").notes[-1]
    assert user.canaries("--project", "app") == []
    user.sh("canary .nvm/versions/node/v9/etc/npmrc")
    assert user.canaries("--project", "app") == []
    assert user.out("shell", "node", "--project", "app") == "nine\n"


@pytest.fixture
def pyenv(user):
    user.sh("""
        for version in 3.9.1 3.11.2 3.11.10; do install_python .pyenv/versions/$version; done
        program .pyenv/shims/python3 shim; echo 3.9.1 > .pyenv/version; mkdir app
    """)
    user.put_on_path(".pyenv/shims")


@pytest.mark.parametrize(
    "chosen, env, prefix",
    [
        (None, {}, "~/.pyenv/versions/3.9.1"),
        ("\ufeff3.11.2\r\n", {}, "~/.pyenv/versions/3.11.2"),
        ("# newest\n3.11\n", {}, "~/.pyenv/versions/3.11.10"),
        ("3.11\n", {"PYENV_VERSION": "3.9"}, "~/.pyenv/versions/3.9.1"),
        ("system\n", {}, "/usr"),
    ],
)
def test_pyenvs_choice_is_followed(user, pyenv, chosen, env, prefix):
    if chosen:
        (user.home / "app/.python-version").write_text(chosen)
    code = "import sys; print(sys.prefix)"

    assert user.out("python", code, "-p", "app", **env) == f"{prefix}\n"
    assert user.out("shell", f"python3 -c '{code}'", "-p", "app", **env) == f"{prefix}\n"


@pytest.mark.parametrize("name", ["2.1", "../../other", "*"])
def test_a_version_file_chooses_only_among_what_is_installed(user, pyenv, name):
    user.sh(f"install_python other; canary other/lib/a; echo '{name}' > app/.python-version")

    assert "a run gets the system's" in user.exec("shell", "", "--project", "app").notes[1]
    assert user.canaries("--project", "app") == []


@pytest.mark.parametrize(
    "script, says",
    [
        ("", "stable\n"),
        ("echo 1.70.0 > app/rust-toolchain", "old\n"),
        (r"""printf '[toolchain]\r\nchannel = "1.70.0"\r\n' > app/rust-toolchain.toml""", "old\n"),
        (r"""printf '[overrides]\n"%s" = "1.70.0"\n' ~/app >> .rustup/settings.toml""", "old\n"),
        (r"""printf '[toolchain]\npath = "%s"\n' ~/.cargo > app/rust-toolchain.toml""", "none\n"),
    ],
)
def test_rustups_choice_is_followed_without_cargos_credentials(user, script, says):
    user.sh(f"""
        program .cargo/bin/rustup proxy; ln -s rustup .cargo/bin/cargo
        program .rustup/toolchains/{STABLE}/bin/which-rust stable
        program .rustup/toolchains/{RUST}/bin/which-rust old
        echo 'default_toolchain = "{STABLE}"' > .rustup/settings.toml
        mkdir -p app .cargo/registry/cache; touch app/Cargo.toml
        canary .cargo/credentials.toml .cargo/config.toml
        {script}
    """)
    user.put_on_path(".cargo/bin")
    code = "which-rust && test -d $CARGO_HOME/registry/cache || echo none"

    assert user.out("shell", code, "--project", "app") == says
    assert user.canaries("--project", "app") == []
