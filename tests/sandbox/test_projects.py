"""With a workspace, a project's own code and dependencies import, and its tests run."""

import json
import shutil
import subprocess

import pytest

PYTHON = "/usr/bin/python3"


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text if isinstance(text, str) else json.dumps(text))
    return str(folder)


def make_venv(python, folder, *options):
    subprocess.run([python, "-m", "venv", "--without-pip", *options, folder / ".venv"], check=True)
    (packages,) = folder.glob(".venv/lib/python*/site-packages")
    (packages / "dependency.py").write_text("word = 'installed'")


@pytest.fixture
def python_project(folder):
    return write(folder, {
        "shop/__init__.py": "",
        "shop/prices.py": "def total(*prices):\n    return sum(prices)\n",
        "tests/test_prices.py": "from shop.prices import total\n"
        "def test_sum(tmp_path): assert total(1, 2) == 3\n"
        "def test_wrong(): assert total() == 1\n",
    })  # fmt: skip


@pytest.fixture
def node_project(folder):
    return write(folder, {
        "package.json": {"name": "shop", "scripts": {"test": "greet && node --test"}},
        "tsconfig.json": {"compilerOptions": {"paths": {"@/*": ["./src/*"]}}},
        "src/prices.js": "exports.total = (a, b) => require('adder')(a, b)",
        "src/tax.ts": "export const rate: number = 0.2",
        "test/prices.test.js": "require('node:test')('sum', () => "
        "require('node:assert').equal(require('../src/prices').total(1, 2), 3))",
        "node_modules/adder/index.js": "module.exports = (a, b) => a + b",
        "node_modules/dual/package.json": {"exports": {"import": "./a.mjs", "require": "./a.cjs"}},
        "node_modules/dual/a.mjs": "export default 'imported'",
        "node_modules/dual/a.cjs": "module.exports = 'required'",
        "node_modules/.bin/greet": "#!/usr/bin/env node\nconsole.log('greeted')",
    })  # fmt: skip


@pytest.mark.parametrize("tier", ["read-only", "workspace-write"])
@pytest.mark.parametrize(
    "language, code",
    [("python", "import pytest; exit(pytest.main(['-q']))"), ("shell", f"{PYTHON} -m pytest -q")],
)
def test_pytest_runs_a_projects_tests(daemon, python_project, tier, language, code):
    result = daemon.run(language, code, workspace=python_project, tier=tier)

    assert result.exit_code == 1 and "1 failed, 1 passed" in result.stdout, result


@pytest.mark.parametrize("options", [[], ["--copies"]])
def test_a_projects_venv_is_used(daemon, folder, python_project, options):
    make_venv(PYTHON, folder, *options)
    code = """
import dependency, os, shutil, sys
from shop.prices import total
print(dependency.word, total(1, 2), sys.argv[1:], os.getuid() != 0)
print(sys.prefix, os.environ["VIRTUAL_ENV"], shutil.which("python"))
"""

    result = daemon.python(code, workspace=python_project, args=["a"])

    venv = folder / ".venv"
    assert result.stdout == f"installed 3 ['a'] True\n{venv} {venv} {venv}/bin/python\n", result


@pytest.mark.parametrize("options", [[], ["--copies"]])
def test_a_venv_on_an_unseen_interpreter_names_the_mount_to_add(start, folder, options):
    base, project = folder / "base", folder / "project"
    (base / "bin").mkdir(parents=True)
    (base / "lib").symlink_to("/usr/lib")
    make_venv(shutil.copy(PYTHON, base / "bin"), project, *options)
    request = {"code": "import dependency; print(dependency.word)", "workspace": str(project)}
    daemon = start()

    refused = daemon.python(**request)
    daemon.reload(f"[language python]\nmounts += {base}\n")

    assert refused.exit_code == 126 and f"--mount {base}" in refused.message
    assert daemon.python(**request).stdout == "installed\n"


def test_a_venv_without_its_interpreter_says_so(daemon, folder):
    make_venv(PYTHON, folder)
    (folder / ".venv/bin/python").unlink()

    result = daemon.python("print(1)", workspace=str(folder))

    assert result.exit_code == 126 and "make .venv anew" in result.message


@pytest.mark.parametrize("language", ["javascript", "typescript"])
def test_a_projects_modules_and_node_modules_import(daemon, node_project, language):
    code = """
import dual from "dual";
import { total } from "./src/prices.js";
console.log(dual, require("dual"), total(1, 2), require("./package.json").name);
"""

    result = daemon.run(language, code, workspace=node_project)

    assert (result.stdout, result.stderr) == ("imported required 3 shop\n", "")


def test_typescript_follows_a_projects_paths(daemon, node_project):
    code = "import { rate } from '@/tax'; console.log(rate, require('./src/tax').rate)"

    assert daemon.run("typescript", code, workspace=node_project).stdout == "0.2 0.2\n"


@pytest.mark.parametrize("tier", ["read-only", "workspace-write"])
def test_npm_test_runs_a_projects_tests(daemon, folder, node_project, tier):
    (folder / "node_modules/.bin/greet").chmod(0o755)

    result = daemon.shell("npm test", workspace=node_project, tier=tier)

    assert result.exit_code == 0, result
    assert "greeted" in result.stdout and "pass 1" in result.stdout
