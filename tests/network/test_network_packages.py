"""npm and pip install from a registry into a draft, and with no network they fail at once."""

import re
import subprocess
import uuid

import pytest
from network_lab import API, denied, lab_fixture, shared_lab_fixture  # noqa: F401
from patches import changes, tree

NPM = f"npm install --no-audit --registry https://{API}/npm/ greeting"
PIP = f"pip install -i https://{API}/simple greeting"
POLICY = f"[user root]\ntiers += network-draft\n[tier network-draft]\nallow_hosts = {API}:443\n"


@pytest.fixture
def draft(lab, folder):
    """Runs in a project that has a package.json."""
    lab.daemon.reload(POLICY)
    (folder / "package.json").write_text('{"name": "shop"}\n')
    (folder / ".gitignore").write_text("node_modules\n.venv\n")

    def run(language, code, **fields):
        fields.update(tier="network-draft", workspace=str(folder))
        result = lab.daemon.run(language, code, **fields)
        assert (result.status, denied(result)) == ("ok", []), result
        return result

    return run


def test_nobody_has_the_tier_as_shipped(daemon):
    assert daemon.shell("", tier="network-draft").error.code == "forbidden"
    assert daemon.shell("", tier="draft").status == "ok"


def test_npm_installs_into_the_draft_and_the_patch_has_the_manifests(draft, folder):
    before = tree(folder, folders=True)

    result = draft("shell", f"{NPM} --silent && node -p 'require(\"greeting\")'", patch=True)

    assert result.stdout == "hello from a tarball\n"
    assert changes(result) == {"package.json": "modified", "package-lock.json": "added"}
    assert tree(folder, folders=True) == before


def test_pip_installs_into_the_drafts_venv(draft, folder):
    subprocess.run(["/usr/bin/python3", "-m", "venv", folder / ".venv"], check=True)
    before = tree(folder, folders=True)

    result = draft("shell", f"{PIP} -q && python -c 'import greeting; print(greeting)'", patch=True)

    assert f"from '{folder}/.venv/lib/" in result.stdout and result.changes == []
    assert tree(folder, folders=True) == before


@pytest.mark.parametrize("has_venv", [False, True])
def test_a_python_session_imports_what_it_has_just_installed(draft, folder, has_venv):
    if has_venv:
        make = ["/usr/bin/python3", "-m", "venv", "--without-pip", "--system-site-packages"]
        subprocess.run([*make, folder / ".venv"], check=True)
    name = uuid.uuid4().hex
    missing = "import importlib.util, os, sys; print(importlib.util.find_spec('greeting'))"
    install = f"assert os.system(sys.executable + ' -m {PIP} -q') == 0"
    use = "import greeting, importlib.metadata as m; print(greeting.TEXT, m.version('greeting'))"

    assert draft("python", missing, session=name).stdout == "None\n"
    assert draft("python", f"{install}\n{use}", session=name).stdout == "hello from a wheel 1.0\n"


@pytest.mark.parametrize("language", ["javascript", "typescript"])
def test_a_javascript_session_loads_what_it_has_just_installed(draft, language):
    name = uuid.uuid4().hex
    missing = """
        try { require('greeting') } catch { console.log('none') }
        await import('greeting').then(() => {}, () => console.log('none'))"""
    install = f"void require('child_process').execSync('{NPM}', {{ env: process.env }})"
    use = "console.log(require('greeting'), (await import('greeting')).default)"

    assert draft(language, missing, session=name).stdout == "none\nnone\n"
    draft(language, install, session=name)
    assert draft(language, use, session=name).stdout.count("hello from a tarball") == 2


@pytest.mark.sampled
@pytest.mark.parametrize("tier", ["read-only", "workspace-write", "draft"])
@pytest.mark.parametrize("command", [f"{NPM} --loglevel http", f"/usr/bin/{PIP} --target ."])
def test_with_no_network_an_installer_tries_once_and_gets_a_hint(lab, command, tier):
    lab.daemon.reload(POLICY)

    done = lab.daemon.snipctl("exec", "--lang", "shell", "--tier", tier, "-c", command)

    (line,) = re.findall(r"^snipctl: (.*)", done.stderr, re.M)
    assert done.returncode == 1 and not re.search("Retrying|attempt 2", done.stderr), done.stderr
    assert "tried the network" in line and line.endswith("try --tier network-draft")
    assert lab.resolver.questions == lab.secure_web.reached == []


def test_an_installer_that_waits_in_silence_is_not_told_to_wait_longer(lab):
    code = f"{NPM} --fetch-retries 9"

    done = lab.daemon.snipctl("exec", "--lang", "shell", "--timeout", "500ms", "-c", code)

    assert "tried the network" in done.stderr and "--timeout" not in done.stderr
