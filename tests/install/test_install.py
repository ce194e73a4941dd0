"""`make install`, `make uninstall` and `make deb`, from a fresh copy of the sources."""

import json
import os
import re
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from commands import call
from harness import ROOT

PREFIX = "opt/snip"


def output(*command, **options):
    return call(*command, **options).stdout


def make(checkout, *arguments):
    # None of the outer make's variables, and an owner whose files nobody else may read.
    env = {"PATH": os.environ["PATH"]}
    call("make", "-C", checkout, *arguments, env=env, umask=0o077, timeout=None)


def files_in(top):
    return sorted(str(path.relative_to(top)) for path in top.rglob("*") if not path.is_dir())


@pytest.fixture(scope="module")
def made():
    """A folder with what a fresh checkout built, installed and packed. The checkout is gone."""
    with tempfile.TemporaryDirectory(prefix="snipd-test-", dir="/var/tmp") as name:
        top = Path(name)
        top.chmod(0o755)
        checkout = top / "checkout"
        shutil.copytree(ROOT, checkout, ignore=shutil.ignore_patterns("build", ".git"))
        # Whatever the build leaves in libexec is installed, with no list to add it to.
        (checkout / "build/libexec").mkdir(parents=True)
        (checkout / "build/libexec/unlisted").write_text("#!/bin/sh\n")
        (checkout / "build/libexec/unlisted").chmod(0o700)
        make(checkout, f"-j{os.cpu_count()}", "install", f"DESTDIR={top}/root", f"PREFIX=/{PREFIX}")
        make(checkout, "deb")
        next(checkout.glob("build/deb/snipd_*.deb")).rename(top / "snipd.deb")
        for name in "lib", "libexec":
            (checkout / "build" / name).rename(top / f"built-{name}")
        shutil.rmtree(checkout)
        yield top


@pytest.fixture
def installed(made):
    return made / "root" / PREFIX


def test_runs_can_use_what_was_built_under_a_private_umask(made):
    built = [*made.glob("built-*"), *made.glob("built-*/**/*")]
    modes = {path.name: path.stat().st_mode & 0o777 for path in built}

    assert modes["snipd-builder"] == 0o755 and set(modes.values()) == {0o644, 0o755}


@pytest.mark.parametrize(
    "language, code, stdout",
    [
        ("python", "print(6 * 7)", "42\n"),
        ("javascript", "console.log(6 * 7)", "42\n"),
        ("typescript", "console.log((6 as number) * 7)", "42\n"),
        ("sql", "select 6 * 7 as n", "n\n42\n"),
        ("duckdb", "select 6 * 7 as n", "n\n42\n"),
        ("ruby", "puts 6 * 7", "42\n"),
        ("shell", "echo $((6 * 7))", "42\n"),
        ("lua", "print(6 * 7)", "42\n"),
    ],
)
def test_an_installed_copy_runs_with_the_checkout_deleted(
    installed, folder, language, code, stdout
):
    daemon = [installed / "sbin/snipd", "--policy-dir", folder, "--"]
    client = [installed / "bin/snipctl", "exec", "-n", "--lang", language, "-c", code]
    # Under sudo the client would run as the invoking user; that has tests of its own.
    assert output(*daemon, *client, env={}) == stdout


def test_everyone_can_read_and_only_root_can_write_what_is_installed(made):
    for path in (made / "root").rglob("*"):
        status = path.lstat()
        assert status.st_uid == 0 and status.st_mode & 0o7777 in (0o644, 0o755), path


def test_an_installed_daemon_takes_no_policy_that_others_can_write(installed, folder):
    def complaint():
        command = [installed / "sbin/snipd", "--check", "--policy-dir", folder / "policy.d"]
        done = subprocess.run(command, capture_output=True, text=True)
        return done.returncode and done.stderr

    file = folder / "kept/a.conf"
    for each in folder, folder / "policy.d", file.parent:
        each.mkdir(exist_ok=True)
        each.chmod(0o755)
    file.write_text("[defaults]\npool = 1\n")
    file.chmod(0o644)
    (folder / "policy.d/a.conf").symlink_to(file)

    assert not complaint()
    for path in file, file.parent, folder / "policy.d":
        os.chown(path, 65534, 0)
        assert f"others than root can write {path}" in complaint()
        os.chown(path, 0, 0)
    file.chmod(0o646)
    assert f"others than root can write {file}" in complaint()
    file.unlink()
    assert "a.conf: error: No such file" in complaint()


def test_the_units_start_the_programs_under_the_prefix(made, installed):
    units = "".join(path.read_text() for path in installed.glob("lib/systemd/system/*.service"))
    programs = set(re.findall(r"^Exec\w+=(\S*snip\S*)", units, re.MULTILINE))

    assert programs == {f"/{PREFIX}/sbin/snipd", f"/{PREFIX}/bin/snip-http"}
    assert all(os.access(f"{made}/root{program}", os.X_OK) for program in programs)


@pytest.mark.parametrize("page", ["snipctl.1", "snipd-policy.5", "snipd-protocol.7", "snipd.8"])
def test_man_finds_and_sets_each_manual(installed, page):
    text = output("man", "--manpath", installed / "share/man", page)

    assert re.search(rf"^NAME\n +{page[:-2]} - \w", text, re.MULTILINE), text[:500]
    assert not re.search(r"^#|\| *---|T\{", text, re.MULTILINE)


def test_bash_finds_the_completion(installed):
    script = installed / "share/bash-completion/completions/snipctl"

    assert "snipctl" in output("bash", "-c", 'source "$0" && complete -p snipctl', script)


def test_the_package_holds_what_is_installed_and_names_its_libraries(made, installed, folder):
    output("dpkg-deb", "--extract", made / "snipd.deb", folder)
    # Only a package has a changelog, and its byte code is made as it is configured.
    (folder / "usr/share/doc/snipd/changelog.gz").unlink()
    assert list(folder.rglob("*.pyc")) == []
    output(folder / "usr/lib/snipd/compile-runners")
    packed = [re.sub(r"(\.\d)\.gz$", r"\1", name) for name in files_in(folder / "usr")]

    assert sorted(packed) == files_in(installed)
    assert "libseccomp2" in output("dpkg-deb", "--field", made / "snipd.deb", "Depends")


def test_every_program_in_libexec_is_installed(installed):
    assert os.access(installed / "lib/snipd/libexec/unlisted", os.X_OK)


def test_each_advice_to_install_names_a_command_or_package_that_exists(made, installed, folder):
    sections = "defaults", "language duckdb"
    (folder / "50-absent.conf").write_text("".join(f"[{at}]\nneeds = /absent\n" for at in sections))
    daemon = [installed / "sbin/snipd", "--policy-dir", folder, "--"]
    info = json.loads(output(*daemon, installed / "bin/snipctl", "languages", "--json", env={}))
    advice = [language["install"] for language in info["languages"]]
    for runner in (installed / "lib/snipd/lib").rglob("*.js"):
        advice += re.findall(r"'(sudo [^']*)'", runner.read_text())

    assert len(advice) > len(info["languages"])
    for sudo, command, *arguments in map(shlex.split, advice):
        assert sudo == "sudo"
        if command == "apt":
            # The tests have these, so they are what the tests show to work.
            lists = "".join(path.read_text() for path in ROOT.glob("tests/setup/packages/*"))
            packages = {"bash", *lists.replace("|", " ").split()}
            assert arguments[0] == "install" and set(arguments[1:]) <= packages
        else:
            assert arguments == [] and os.access(f"{made}/root{command}", os.X_OK), command


def test_the_readmes_examples_work_in_order(installed, folder):
    examples = re.findall(r"^    (?!\$|\{)(.*snipctl .*)$", (ROOT / "README.md").read_text(), re.M)
    daemon = [installed / "sbin/snipd", "--policy-dir", folder, "--"]
    unasked = "\n".join(examples).replace("--apply", "--apply --yes")
    script = ["bash", "-e", "-o", "pipefail", "-c", unasked]
    (folder / "tests").mkdir()
    for name, text in {
        "Makefile": "format:\n\t@touch formatted\n",
        "main.cpp": '#include <cstdio>\nint main() { puts("a"); }',
        "tests/1.in": "",
        "tests/1.out": "a",
    }.items():
        (folder / name).write_text(text)

    printed = output(*daemon, *script, cwd=folder, env={"PATH": f"{installed}/bin:/usr/bin"})

    *plain, judged, batch = printed.splitlines()
    assert plain[:2] == ["5050", "42"] and (folder / "formatted").exists()
    assert judged.startswith("1 of 1 passed") and json.loads(batch)["passed"] == 1


def test_uninstall_removes_its_own_files_and_no_others(made, folder):
    shutil.copytree(made / "root", folder, dirs_exist_ok=True)
    others = ["etc/snipd/policy.d/50-local.conf", f"{PREFIX}/bin/another"]
    for name in others:
        (folder / name).touch()

    make(ROOT, "uninstall", f"DESTDIR={folder}", f"PREFIX=/{PREFIX}")

    assert files_in(folder) == others


def test_installing_again_drops_an_older_versions_policy(folder):
    stale = folder / "usr/local/share/snipd/policy/99-old.conf"
    stale.parent.mkdir(parents=True)
    stale.touch()

    # Other tests are running this build, so nothing of it may be made again.
    make(ROOT, "--assume-old=all", "install", f"DESTDIR={folder}")

    assert files_in(stale.parent) == sorted(path.name for path in ROOT.glob("policy/*.conf"))


def test_a_relative_prefix_is_refused(folder):
    with pytest.raises(AssertionError, match="PREFIX must be an absolute path"):
        make(ROOT, "uninstall", f"DESTDIR={folder}/", "PREFIX=local")


def test_every_binary_is_hardened(installed):
    # An object file becomes part of a caller's program, and takes that one's protections.
    files = [installed / name for name in files_in(installed) if not name.endswith(".o")]
    binaries = [path for path in files if path.read_bytes().startswith(b"\x7fELF")]
    # A small binary may make no call that FORTIFY checks. These do.
    fortified = {"snipd", "snipd-front", "snipctl", "snip-http"}
    assert fortified | {"snipd-builder"} <= {path.name for path in binaries}

    for path in binaries:
        elf = output("readelf", "--wide", "--headers", "--dynamic", "--syms", path)
        assert re.search(r"Type: +DYN", elf), f"{path} is not position-independent"
        assert "GNU_RELRO" in elf and re.search(r"FLAGS.*NOW", elf), f"{path} lacks full RELRO"
        assert re.search(r"GNU_STACK.* RW ", elf), f"{path} has an executable stack"
        assert "__stack_chk_fail" in elf, f"{path} has no stack protector"
        if path.name in fortified:
            assert re.search(r"__\w+_chk\b", elf), f"{path} is not fortified"
