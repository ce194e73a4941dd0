"""snipctl's part in data work: databases, files in and out, and plots."""

import contextlib
import json
import os
import random
import re
import sqlite3
import subprocess

import pytest
from harness import BUILD, PATIENCE, ROOT, encode
from snipctl_support import TROUBLE, result, scripted

PNG = b"\x89PNG\r\n\x1a\n"


def make_database(path):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript("create table sales (amount); insert into sales values (42)")


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def test_the_manuals_worked_example_does_what_it_says(daemon, folder):
    section = (ROOT / "client/snipctl/snipctl.1.md").read_text().split("## A WORKED EXAMPLE")[1]
    script, printed = re.findall(r"^```\w+\n(.*?)^```", section, re.M | re.S)[:2]
    env = {**daemon.env, "PATH": f"{BUILD}:/usr/bin:/bin"}

    output = subprocess.check_output(
        ["sh", "-ec", script],
        cwd=folder, env=env, text=True, stdin=subprocess.DEVNULL, timeout=PATIENCE * 2,
    )  # fmt: skip

    assert output == printed
    assert (folder / "report/totals.csv").read_text() == "region,amount\nnorth,270\nsouth,175\n"
    assert (folder / "report/chart.png").read_bytes().startswith(PNG)


def test_a_20_mb_file_comes_back_identical(daemon, folder):
    data = random.Random(2).randbytes(20_000_000)
    (folder / "big").write_bytes(data)

    daemon.snipctl("exec", "-l", "sh", "-c", ":", "-f", "big", "--fetch", "big", "-o", "new/out",
                   cwd=folder)  # fmt: skip

    assert contents(folder / "new/out") == {"big": data}


def test_a_file_is_sent_under_its_base_name_or_the_one_given(daemon, folder):
    (folder / "year=2024").mkdir()
    (folder / "year=2024/a b.csv").write_text("1")
    (folder / "empty").touch()
    files = ["--file", "year=2024/a b.csv", "--file", "in/c=year=2024/a b.csv", "--file", "empty"]

    done = daemon.snipctl("exec", "-l", "sh", "-c", "grep -rc '' | sort", *files, cwd=folder)

    assert done.stdout == "a b.csv:1\nempty:0\nin/c:1\n"


def test_two_files_of_one_name_are_refused(daemon, folder):
    (folder / "a").touch()

    done = daemon.snipctl("exec", "-l", "sh", "-c", ":", "-f", "twin=a", "-f", "twin=a", cwd=folder)

    assert done.returncode == TROUBLE and "twin" in done.stderr


def test_files_come_back_after_a_timeout(daemon, folder):
    code = "mkdir d; echo 1 > d/a; sleep 30"

    done = daemon.snipctl("exec", "-l", "sh", "-c", code, "--timeout", "1s", "--fetch", "**/a",
                          "--out", folder)  # fmt: skip

    assert (done.returncode, contents(folder)) == (124, {"d/a": b"1\n"})
    assert f"saved {folder}/d/a\n" in done.stderr


def test_only_out_allows_a_file_to_be_replaced(daemon, folder):
    (folder / "a.csv").write_text("mine")
    fetch = ["exec", "-l", "sh", "-c", "echo -n new > a.csv", "--fetch", "a.csv"]

    assert daemon.snipctl(*fetch, cwd=folder).stderr == "snipctl: saved a-2.csv\n"
    assert contents(folder) == {"a.csv": b"mine", "a-2.csv": b"new"}
    daemon.snipctl(*fetch, "--out", ".", cwd=folder)
    assert contents(folder) == {"a.csv": b"new", "a-2.csv": b"new"}


def test_json_saves_files_only_with_out(daemon, folder):
    fetch = ["exec", "-l", "sh", "-c", "echo > a", "--fetch", "a", "--json"]

    assert json.loads(daemon.snipctl(*fetch, cwd=folder).stdout)["files"] == {"a": encode(b"\n")}
    assert contents(folder) == {}
    daemon.snipctl(*fetch, "--out", folder)
    assert contents(folder) == {"a": b"\n"}


def test_no_link_leads_out_of_out(daemon, folder):
    out, outside = folder / "out", folder / "outside"
    out.mkdir()
    outside.mkdir()
    (outside / "canary").write_text("safe")
    (out / "soft").symlink_to(outside / "canary")
    (out / "dir").symlink_to(outside)
    os.link(outside / "canary", out / "hard")
    code = "mkdir dir; echo new | tee soft hard dir/canary"

    done = daemon.snipctl("exec", "-l", "sh", "-c", code, "--fetch", "**/*", "--out", out)

    assert contents(outside) == {"canary": b"safe"}
    assert (out / "soft").read_text() == (out / "hard").read_text() == "new\n"
    assert done.returncode == TROUBLE and "save dir/canary" in done.stderr


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "{folder}/escaped", "a\0b", ""])
def test_the_client_too_refuses_a_name_that_leaves_out(folder, name):
    files = {name.format(folder=folder): encode(b"bad"), "fine": encode(b"good")}

    with scripted(folder, lambda _: [result(files=files)]) as endpoint:
        done = endpoint.snipctl("exec", "-nl", "sh", "-c", ":", "--out", folder / "out")

    assert done.returncode == TROUBLE and "refused to save" in done.stderr
    assert contents(folder) == {"out/fine": b"good"}


def test_an_absolute_name_is_saved_beneath_out_and_replaces_no_twin(daemon, folder):
    name = f"{folder.name}.txt"
    code = f"mkdir tmp; echo near > tmp/{name}; echo far > /tmp/{name}"
    fetch = ["--fetch", "/tmp/*.txt", "--fetch", "tmp/*", "--fetch", "/mnt/none"]

    done = daemon.snipctl("exec", "-l", "sh", "-c", code, *fetch, "--out", folder)

    assert contents(folder) == {f"tmp/{name}": b"near\n", f"tmp/{folder.name}-2.txt": b"far\n"}
    assert done.returncode == 0 and not os.path.exists(f"/tmp/{name}")
    assert re.findall("--fetch '(.*)' matched no file", done.stderr) == ["/mnt/none"]


@pytest.mark.parametrize("name", ["/tmp/../../escaped", "/tmp//a", "/{folder}/escaped"])
def test_an_absolute_name_that_was_asked_for_cannot_leave_out_either(folder, name):
    files = {name.format(folder=folder): encode(b"bad")}
    fetch = ["--fetch", "/tmp/.*/.*/*", "--fetch", "/**", "--out", folder / "out"]

    with scripted(folder, lambda _: [result(files=files)]) as endpoint:
        done = endpoint.snipctl("exec", "-nl", "sh", "-c", ":", *fetch)

    assert done.returncode == TROUBLE and contents(folder) == {}


def test_files_that_do_not_come_back_are_reported(start, folder):
    daemon = start("[tier read-only]\nmax_files = 2\n")
    run = ["exec", "-l", "sh", "-c", "touch a b c", "--out", folder, "--fetch"]

    missed = daemon.snipctl(*run, "./a", "--fetch", "z*", "--fetch", "[b]", "--fetch", "typo")
    assert re.findall("--fetch '(.*)' matched no file", missed.stderr) == ["z*", "typo"]
    beside = daemon.snipctl(*run, "a", "--workspace", folder, "--tier", "workspace-write")
    assert "not the workspace" in beside.stderr
    capped = daemon.snipctl(*run, "*")
    assert capped.returncode == TROUBLE and "1 of the files did not come back" in capped.stderr
    assert f"limit on files reached ({daemon.policy_file}:2)" in capped.stderr


def test_plots_are_saved_beside_earlier_ones(daemon, folder):
    (folder / "figure.png").write_text("earlier")
    code = "import matplotlib.pyplot as plt\nfor n in 1, 2: plt.plot([0, n]); plt.show()"

    done = daemon.snipctl("exec", "-l", "py", "-c", code, cwd=folder)

    assert done.stderr == "snipctl: saved figure-2.png\nsnipctl: saved figure-3.png\n"
    assert [data[:8] for _, data in sorted(contents(folder).items())] == [PNG, PNG, b"earlier"]


def test_format_json_prints_the_tables(daemon):
    code = "select 9007199254740993 as a, null as a; select 1 as b where 0"

    done = daemon.snipctl("exec", "-l", "sql", "--format", "json", "-c", code)

    assert json.loads(done.stdout) == [
        {"columns": ["a", "a"], "rows": [[9007199254740993, None]]},
        {"columns": ["b"], "rows": []},
    ]


def test_cut_tables_are_no_success(start):
    daemon = start("[tier read-only]\nmax_output = 4K\n")
    code = "select value from generate_series(1, 5000)"

    done = daemon.snipctl("exec", "-l", "sql", "--format", "json", "-c", code)

    assert done.returncode == TROUBLE and "the tables were cut" in done.stderr
    assert json.loads(done.stdout)[0]["rows"][:2] == [[1], [2]]


def test_a_database_from_policy_is_listed_and_opens_by_name(start, folder):
    make_database(folder / "sales.db")
    daemon = start(f"[database sales]\nengine = sqlite\npath = {folder}/sales.db\n")

    listed = daemon.snipctl("databases").stdout
    done = daemon.snipctl("exec", "--database", "sales", "-c", "select * from sales")

    assert listed == "DATABASE  ENGINE  ACCESS\nsales     sqlite  read-only\n"
    assert done.stdout == "amount\n42\n"


@pytest.mark.parametrize("flags", [["--file", "sales.db"], ["--workspace", "."]])
def test_a_database_file_opens_if_it_is_sent_or_in_the_workspace(daemon, folder, flags):
    make_database(folder / "sales.db")

    done = daemon.snipctl("exec", *flags, "-d", "./sales.db", "-c", "select * from sales",
                          cwd=folder)  # fmt: skip

    assert done.stdout == "amount\n42\n"
