"""Policy that loads, but is probably not what was meant."""

import subprocess

import pytest
from harness import ROOT, SNIPD

ROOMY = "[tier roomy]\nmemory = 2G\n"
GIVEN, GRANTED = "[language lua]\ntiers += roomy\n", "[user root]\ntiers += roomy\n"


def warnings(folder, text):
    (folder / "policy.d").mkdir()
    (folder / "policy.d/a.conf").write_text(text.replace("DIR", str(folder)))
    command = [SNIPD, "--check", "--policy-dir", folder / "policy.d"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return done.stderr.replace(f"{folder}/policy.d/", "").replace(str(folder), "DIR").splitlines()


@pytest.fixture
def places(folder):
    (folder / "open/bin").mkdir(parents=True)
    (folder / "closed").mkdir(0o700)
    (folder / "elsewhere").mkdir()
    (folder / "open/away").symlink_to("../elsewhere")
    (folder / "open/sbin").symlink_to("bin")
    (folder / "current").symlink_to("open")
    return folder


@pytest.mark.parametrize("text, line, words", [
    ("[language lua]\nmounts += DIR/open DIR/gone", 2, "mounts: DIR/gone does not exist"),
    ("[defaults]\nmounts += DIR/gone:/data", 2, "mounts: DIR/gone does not exist"),
    ("[defaults]\nmounts += DIR/closed", 2, "closed to other users"),
    ("[defaults]\nmounts += DIR/open:/data:ro", 2, "takes no options"),
    ("[language lua]\nmounts += DIR/open\npath += DIR/open/away", 3, "a link that leads out"),
    ("[language lua]\nsystem += DIR/open\npath += DIR/open/away", 3, "a link that leads out"),
    ("[language python]\ndefault_tier = pure", 2, "python does not have the tier 'pure'"),
    ("[language lua]\npath = /usr/bin:/bin", 2, "part them with spaces"),
    ("[language lua]\npath = DIR/open/bin /usr/bin", 2, "not within 'system' or 'mounts'"),
    ("[language lua]\nmounts += DIR/open\npath += DIR/open/bim", 3, "does not exist"),
    ("[language lua]\nmounts += DIR/open:/x\npath += DIR/open/bin", 3, "no run can see"),
    ("[language lua]\nsystem += DIR/current\npath += DIR/current/bin", 3, "leads out of"),
    ("[defaults]\npath += /usr/locl/bin", 2, "does not exist"),
    ("[tier readonly]\nmemory = 1G", 1,
     "no language has the tier 'readonly' among its 'tiers'; did you mean 'read-only'?"),
    ("[tier readonly]", 1, "no language has"),
    (ROOMY + GRANTED, 1, "no language has the tier 'roomy'"),
    (ROOMY + GIVEN, 1, "no [user] or [group] has the tier 'roomy'"),
    ("[tier network]\nallow_hosts = localhost:80", 2, "no [user] or [group] has"),
    ("[tier pure python]\nmemory = 32M", 1, "python does not have the tier 'pure'"),
    ("[tier read-only *]\nmemory = 1G", 1, "write [tier read-only]"),
    ("[group 4100]\ntiers.* = read-only", 2, "'tiers.*' does nothing"),
    ("[group 4100]\ntiers = pure\ndefault_tier = network", 3, "has the tier 'network'"),
    ("[defaults]\nmax_code = 2M", 2, "'max_code' is overridden by the shipped [tier pure] ("),
    ("[language ruby]\ncpus = 2", 2, "overridden by the shipped [tier draft] ("),
], ids=lambda value: str(value)[-24:])  # fmt: skip
def test_a_likely_mistake_gets_one_warning_with_its_line(places, text, line, words):
    (warning,) = warnings(places, text)

    assert warning.startswith(f"a.conf:{line}: warning: ") and words in warning


@pytest.mark.parametrize("text", [
    ROOMY + GIVEN + GRANTED,
    "[language lua]\nmounts += DIR/open\npath = DIR/open/bin /usr/bin /bin",
    "[language lua]\nmounts += DIR/open:/x\npath += /x/bin /snip/home/bin",
    "[language lua]\nsystem += DIR/open:/x\npath += /x/bin",
    "[defaults]\nsystem += DIR/o*\npath = DIR/open/bin /usr/local/lib/snipd-runtimes/bin",
    "[defaults]\npath += DIR/open/bin\n[language lua]\nmounts += DIR/open",
    "[defaults]\nmax_code = 2M\n[tier pure]\nmax_code = 64K",
    "[defaults]\nenv += A=1\npool = 1",
    "[defaults]\ncpus = 2\n[tier draft]\ncpus = 4",
    "[language lua]\nmounts += DIR/current:/x\npath += /x/sbin",
    "[language lua]\nmounts += DIR/open DIR/elsewhere\npath += DIR/open/away",
    "[language lua]\ndefault_tier = pure\n[language sql]\ndefault_tier = workspace-write",
    (ROOT / "policy/recipes/trainers/50-trainers.conf").read_text(),
], ids=range(13))  # fmt: skip
def test_a_sound_policy_gets_none(places, text):
    assert warnings(places, text) == []


def test_warnings_are_logged_at_start_and_at_each_reload(start, folder):
    daemon = start(f"[language lua]\nmounts += {folder}/gone\n", stretched=False)
    warning = f"snipd: {daemon.policy_file}:2: warning: mounts: {folder}/gone does not exist\n"
    assert daemon.log() == warning

    daemon.reload(daemon.policy_file.read_text())
    assert daemon.log().count(warning) == 2
    (folder / "gone").mkdir()
    daemon.reload(daemon.policy_file.read_text())
    assert daemon.log().count(warning) == 2 and daemon.run("lua", "").status == "ok"


def test_a_caller_whose_only_tier_is_misspelt_is_not_told_to_join_a_group(start):
    daemon = start("[tier readonly]\nmemory = 1G\n[group 4100]\ntiers = readonly\n")

    named = daemon.shell("", uid=4001, groups=(4100,)).error.message
    assert f"({daemon.policy_file}:3)" in named and "snipd --check" in named
    assert "usermod" not in named and "usermod" in daemon.shell("", uid=4001).error.message
