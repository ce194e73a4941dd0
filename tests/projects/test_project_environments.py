"""A project's own Python is used, in python and in shell, or the run says why it is not."""

import json
import uuid

import pytest
from projects import user_fixture, users_daemon_fixture  # noqa: F401

WHO = "import onlyhere, sys; print(onlyhere.N, sys.prefix, sys.base_prefix)"
UV = ".local/share/uv/python"
PYENV = ".pyenv/versions/3.11.9"
# How each is made, and where its interpreter is.
LAYOUTS = {
    "venv": ("make_venv python3 app/.venv", "/usr"),
    "link": ("make_venv python3 envs/p; ln -s ../envs/p app/.venv", "/usr"),
    "absolute link": ("make_venv python3 envs/p; ln -s ~/envs/p app/.venv", "/usr"),
    "own interpreter": ("install_python py; make_venv py/bin/python3 app/.venv", "~/py"),
    "copied": ("install_python py; make_venv py/bin/python3 app/.venv --copies", "~/py"),
    "pyenv": (f"install_python {PYENV}; make_venv {PYENV}/bin/python3 app/.venv", f"~/{PYENV}"),
    "pyenv-virtualenv": (
        f"install_python {PYENV}; make_venv {PYENV}/bin/python3 {PYENV}/envs/p\n"
        f"ln -s ~/{PYENV}/envs/p .pyenv/versions/p; ln -s ~/.pyenv/versions/p app/.venv",
        f"~/{PYENV}",
    ),
    "uv": (
        f"install_python {UV}/cpython-3.11.9; ln -s ~/{UV}/cpython-3.11.9 {UV}/cpython-3.11\n"
        f"make_venv ~/{UV}/cpython-3.11/bin/python3 app/.venv",
        f"~/{UV}/cpython-3.11",
    ),
    "BOM and CRLF": (
        "install_python py; make_venv py/bin/python3 app/.venv --copies\n"
        r"sed -i '1s/^/\xef\xbb\xbfa = b\r\n/; s/$/\r/' app/.venv/pyvenv.cfg",
        "~/py",
    ),
}
CONDA = "install_python {0}; mkdir {0}/conda-meta; touch {0}/conda-meta/history\n"


def lay_out(user, layout):
    script, base = LAYOUTS[layout]
    user.sh(f"mkdir app; {script}")
    return f"8 ~/app/.venv {base}\n"


@pytest.mark.parametrize("layout", LAYOUTS)
def test_project_brings_the_environment_behind_venv(user, layout):
    expected = lay_out(user, layout)

    assert user.out("python", WHO, "--project", "app") == expected
    assert user.out("shell", f"python -c '{WHO}'", "--project", "app", "-t", "draft") == expected


@pytest.mark.parametrize("layout", ["link", "own interpreter", "copied", "uv"])
def test_an_environment_that_is_not_shared_is_never_replaced_in_silence(user, layout):
    lay_out(user, layout)

    python = user.exec("python", "print('ran')", "--workspace", "app")
    shell = user.exec("shell", "echo ran", "--workspace", "app")

    assert (python.returncode, python.stdout) == (126, "") and "--project" in python.stderr
    assert shell.stdout == "ran\n" and "system's Python" in shell.stderr
    assert "--project" in shell.stderr


@pytest.mark.parametrize("layout", ["link", "own interpreter", "copied"])
def test_the_mount_that_a_refusal_names_is_enough(user, layout):
    expected = lay_out(user, layout)

    refusal = user.exec("python", WHO, "--workspace", "app").stderr
    mount = refusal.partition("--mount ~/")[2].partition(". ")[0]

    assert user.out("python", WHO, "--workspace", "app", "--mount", mount) == expected


@pytest.mark.parametrize(
    "script, words",
    [
        ("ln -s gone app/.venv", "make .venv anew"),
        ("ln -s .venv app/.venv", "cannot be entered"),
        ("make_venv python3 app/.venv; rm app/.venv/bin/python3", "make .venv anew"),
        ("make_venv python3 app/.venv; chmod 0 app/.venv", "Permission denied"),
        ("mkdir -p app/.venv/bin; ln -s /gone app/.venv/bin/python", "needs the interpreter in /,"),
        ("echo name > app/.venv", "is a file"),
        ("mkdir app/.venv; mkfifo app/.venv/pyvenv.cfg", "make .venv anew"),
    ],
)
def test_a_broken_environment_says_what_is_wrong_and_can_be_passed_over(user, script, words):
    user.sh(f"mkdir app; {script}")
    code = "import sys; print(sys.prefix)"

    done = user.exec("python", code, "--project", "app")

    assert (done.returncode, done.stdout) == (126, "") and words in done.stderr
    assert user.out("python", code, "--project", "app", "--env", "VIRTUAL_ENV=") == "/usr\n"


@pytest.mark.parametrize(
    "script, flag",
    [
        (CONDA.format("app/.venv"), "--workspace"),
        (CONDA.format("conda/envs/p") + "ln -s ../conda/envs/p app/.venv", "--project"),
    ],
)
def test_a_conda_prefix_is_an_environment(user, script, flag):
    user.sh(f"mkdir app; {script}")
    code = "import os, sys; print(os.path.samefile(sys.prefix, '.venv'), os.getenv('CONDA_PREFIX'))"

    assert user.out("python", code, flag, "app") == "True ~/app/.venv\n"


def test_the_nearest_environment_counts(user):
    user.sh("make_repository app; make_venv python3 app/.venv; make_venv python3 app/pkg/.venv")

    assert user.out("python", WHO, "--project", "app/pkg/web") == "8 ~/app/pkg/.venv /usr\n"
    assert user.out("python", WHO, "--project", "app") == "8 ~/app/.venv /usr\n"


@pytest.mark.parametrize("place", ["app/venv", ".virtualenvs/p"])
def test_an_environment_that_the_caller_has_activated_is_used(user, place):
    user.sh(f"make_venv python3 {place}; mkdir -p app; echo p > app/.venv")
    user.put_on_path(f"{place}/bin")
    user.env["VIRTUAL_ENV"] = user.home / place

    done = user.exec("python", WHO, "--project", "app")

    assert done.stdout == f"8 ~/{place} /usr\n"
    assert done.notes[-1] == f"using the active environment: ~/{place}"
    assert user.out("shell", "echo $VIRTUAL_ENV; which python", "--project", "app") == (
        f"~/{place}\n~/{place}/bin/python\n"
    )


@pytest.mark.parametrize("layout", ["link", "pyenv"])
def test_a_session_keeps_the_environment_and_its_own_changes_to_path(user, layout):
    expected = lay_out(user, layout)
    user.sh("program .nvm/versions/node/v9/bin/node nine")
    user.put_on_path(".nvm/versions/node/v9/bin")
    python, shell = (["--project", "app", "--session", uuid.uuid4().hex] for _ in "12")
    tools = f"python -c '{WHO}'; node; echo ${{PATH##*:}}"

    user.out("python", "import os; os.environ['PATH'] += ':/mine'", *python)
    user.out("shell", "PATH+=:/mine", *shell)

    assert user.out("python", WHO, *python) == expected
    assert user.out("python", f"_ = os.system({tools!r})", *python) == expected + "nine\n/mine\n"
    assert user.out("shell", tools, *shell) == expected + "nine\n/mine\n"


def test_a_session_is_refused_an_environment_that_is_not_shared(user):
    lay_out(user, "link")

    done = user.exec("python", "print('ran')", "--workspace", "app", "--session", "refused")

    assert (done.returncode, done.stdout) == (126, "") and "--project" in done.stderr


def test_block_takes_a_project(user):
    expected = lay_out(user, "pyenv")
    flags = "--project", "app", "--tier", "read-only", "--yes"

    done = user.call(user.snipctl, "block", *flags, stdin=f"```py\n{WHO}\n```\n")

    assert expected.replace("~", str(user.home)) in done.stdout, done.stderr


def test_a_path_with_odd_characters_stays_a_path(user):
    name = "it's $a [b]* é"
    user.sh('install_python "py [1]"; make_venv "py [1]/bin/python3" app/.venv')
    (user.home / "app").rename(user.home / name)

    result = json.loads(user.out("python", WHO, "--project", name, "--json"))

    assert result["stdout"] == f"8 ~/{name}/.venv ~/py [1]\n"
