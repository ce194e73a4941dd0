"""Files sent with a request, and files brought back."""

import os

import pytest
from harness import SLOW, encode, wait_until
from host import denied, pinned

TREE = "mkdir -p d/e .h; touch a.csv b.txt .dot d/c.csv d/e/f.csv .h/g.csv"


def test_files_go_in_and_come_back_byte_for_byte(daemon):
    files = {"big.bin": os.urandom(20 << 20), "deep/er/näme with space": b"\r\n\0", "empty": b""}
    result = daemon.shell(
        "echo more >>empty",
        fetch=["**"],
        files={name: encode(data) for name, data in files.items()},
    )

    assert result.files == {**files, "empty": b"more\n"} and "truncated" not in result


def test_list_files_names_what_was_left_and_not_fetched(daemon):
    code = "mkdir d .cache; touch a b d/c .cache/x /tmp/t; ln -s /etc/os-release link"

    result = daemon.shell(code, fetch=["a"], list_files=True)

    assert list(result.files) == ["a"] and result.unfetched == ["b", "d/c", "/tmp/t"]
    assert len(daemon.shell("touch {1..200}", list_files=True).unfetched) == 100
    assert "unfetched" not in daemon.shell(code)


@pytest.mark.parametrize(
    "patterns, names",
    [
        (["*"], "a.csv b.txt"),
        (["./*.csv", "a.*"], "a.csv"),
        (["d/*"], "d/c.csv"),
        (["**/*.csv"], "a.csv d/c.csv d/e/f.csv"),
        (["d/**"], "d/c.csv d/e/f.csv"),
        ([".*", ".h/*"], ".dot .h/g.csv"),
        (["./b.txt", "b.txt", ".h/g.csv", "d/e/?.csv", "d"], ".h/g.csv b.txt d/e/f.csv"),
        (["[ab].txt", "\\a.csv"], "a.csv b.txt"),
        (["nothing"], ""),
    ],
)
def test_patterns_match_as_in_a_shell(daemon, patterns, names):
    assert sorted(daemon.shell(TREE, fetch=patterns).files) == names.split()


@pytest.mark.parametrize("end, status", [("exit 1", "error"), ("sleep 30", "timeout")])
def test_files_come_back_after_a_failure(daemon, end, status):
    result = daemon.shell(f"echo kept >log; {end}", fetch=["log"], timeout_ms=1500)

    assert (result.status, result.files) == (status, {"log": b"kept\n"})


def test_only_regular_files_come_back(daemon):
    result = daemon.shell(
        """echo hi >a; ln -s /etc/passwd b; ln -s /etc d; mkfifo c
        ln -s /etc/passwd /snip/out/report; ln -s /etc/passwd /snip/out/images/1.png""",
        fetch=["**"],
    )

    assert result.files == {"a": b"hi\n"} and result.status == "ok" and "images" not in result

    # What these links lead to would be believed, as the copies show.
    plant = """mkdir /tmp/i; printf '\\x89PNG\\r\\n\\x1a\\n' >/tmp/i/1.png
        echo 'message "planted"' >/tmp/r
        cd /snip/out; rmdir images; """
    copied = daemon.shell(plant + "cp -r /tmp/i images; cp /tmp/r report")
    assert len(copied.images) == 1 and copied.message == "planted"
    for links in (
        "ln -s ../tmp/i images; ln -s ../tmp/r report",
        "mkdir images; ln -s /tmp/i/1.png images/1.png; ln -s /tmp/r report",
    ):
        linked = daemon.shell(plant + links)
        assert linked.status == "ok" and not {"images", "message"} & set(linked)


def test_what_cannot_come_back_is_counted(daemon):
    result = daemon.shell(
        r"touch a locked $'\xff'; chmod 0 locked; truncate -s 1T sparse", fetch=["*"]
    )

    assert result.files == {"a": b""} and result.truncated == {"files": 3}


def test_beside_a_workspace_files_have_their_own_folder(daemon, folder):
    (folder / "theirs").touch()
    result = daemon.shell(
        'cp "$SNIP_FILES"/{in,out}',
        files={"in": encode(b"x")},
        fetch=["*"],
        workspace=str(folder),
        tier="workspace-write",
    )

    assert result.files == {"in": b"x", "out": b"x"} and os.listdir(folder) == ["theirs"]


@pytest.mark.parametrize(
    "name", ["/etc/passwd", "../x", "a/../../x", "", "a//b", "a/", ".", "a\0b"]
)
def test_a_name_that_is_not_plainly_relative_is_refused(daemon, name):
    assert daemon.shell("", files={name: ""}).error.code == "bad_request"
    assert daemon.shell("", fetch=[name]).error.code == "bad_request"


@pytest.mark.parametrize(
    "files", [{"a": "", "./a": ""}, {"a": "", "a/b": ""}, {"a": "%%"}, {"a": 1}]
)
def test_files_that_clash_or_are_not_base64_are_refused(daemon, files):
    error = daemon.shell("", files=files).error

    assert error.code == "bad_request" and "'a" in error.message


def test_policy_caps_files_both_ways_and_says_so(start):
    daemon = start("[defaults]\nmax_files = 2\nmax_files_size = 10B")
    many = daemon.shell("touch a b c d", fetch=["*"])
    large = daemon.shell("seq 100 >a; echo x >b", fetch=["*"])

    assert (list(many.files), many.truncated) == (["a", "b"], {"files": 2})
    assert (list(large.files), large.truncated) == (["b"], {"files": 1})
    assert {**denied(many), **denied(large)} == {
        "max_files": f"{daemon.policy_file}:2",
        "max_files_size": f"{daemon.policy_file}:3",
    }
    for files in (dict.fromkeys("abc", ""), {"a": encode(bytes(11))}):
        assert daemon.shell("", files=files).error.code == "too_large"


def test_files_that_do_not_fit_the_scratch_space_are_refused(start):
    error = start("[defaults]\nscratch = 1M").shell("", files={"big": encode(bytes(2 << 20))}).error

    assert error.code == "too_large" and "'big' does not fit" in error.message


def test_many_large_results_at_once_all_arrive(start):
    # A result waits for its reader only this long, and a busy machine reads slowly.
    with start("[defaults]\nstart_timeout = 10min").connect() as connection:
        for n in range(8):
            connection.send(id=n, language="shell", code="head -c 30M /dev/zero >a", fetch=["a"])
        assert [len(connection.read().files["a"]) for _ in range(8)] == [30 << 20] * 8


@pytest.mark.parametrize(
    "front", ["", "front_memory = 64M\nslots_per_cpu = 2"], ids=["in the front", "in sandboxes"]
)
def test_results_wait_for_a_client_that_has_stopped_reading_and_hold_no_slot(start, front):
    policy = f"[daemon]\n{front}\n[defaults]\nstart_timeout = {3 * SLOW}s"
    daemon = start(policy, wrapper=pinned(slice(2)))
    code, count = "head -c 20M /dev/zero >big; read -r", 3
    with daemon.connect() as connection:
        for n in range(count):
            connection.send(id=n, language="shell", code=code, fetch=["big"], stdin_open=True)
        wait_until(lambda: daemon.ask(op="status").running == count, "all to start")
        connection.send_raw(
            b"".join(b'{"op":"stdin","id":%d,"eof":true}\n' % n for n in range(count))
        )
        wait_until(lambda: daemon.ask(op="status").running == 0, "all to end")
        assert daemon.shell(f"sleep {4 * SLOW}").status == "ok"
        assert len(daemon.audit()) < count + 1 if front else len(daemon.audit()) == count + 1
        results = [connection.read() for _ in range(count)]

    assert [len(result.files["big"]) for result in results] == [20 << 20] * count
    assert not any("fault" in each for each in results + daemon.audit())
