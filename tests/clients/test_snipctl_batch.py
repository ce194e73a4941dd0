"""snipctl batch answers every line, in order, in constant memory."""

import collections
import json
import re
import time
from pathlib import Path

import pytest
from snipctl_support import TROUBLE, result, scripted, spawn


def lines(*requests):
    return "".join(json.dumps(request) + "\n" for request in requests)


def replies(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_replies_keep_the_order_and_the_ids_of_their_lines(daemon):
    requests = lines(
        {"id": "slow", "code": "sleep 0.3; echo 1"},
        {"id": 2**63 + 1, "code": "echo 2; exit 1"},
        {"id": "slow", "code": "echo 3"},
        {"language": "python", "code": "print(4)"},
        {"language": None, "code": "echo 5"},
    )

    done = daemon.snipctl("batch", "--lang", "shell", input=requests)

    assert [(reply.get("id"), reply["stdout"]) for reply in replies(done)] == [
        ("slow", "1\n"), (2**63 + 1, "2\n"), ("slow", "3\n"), (None, "4\n"), (None, "5\n"),
    ]  # fmt: skip
    assert done.returncode == 0
    assert re.fullmatch(r"snipctl: 5 done: 4 ok, 1 failed, 0 refused, in .*\n", done.stderr)


def test_a_file_saved_on_windows_gives_the_same_replies(daemon, folder):
    (folder / "in").write_bytes(b'\xef\xbb\xbf{"code":"echo 1"}\r\n\r\n  \r\n{"code":"echo 2"}')

    done = daemon.snipctl("batch", "-l", "sh", folder / "in")

    assert [reply["stdout"] for reply in replies(done)] == ["1\n", "2\n"]


@pytest.mark.parametrize(
    "line, cause",
    [
        ('{"code": "echo",}', "line 2: not JSON at byte 17"),
        ("[]", "line 2: a request is a JSON object"),
        ('{"op":"cancel","id":0}', "only exec"),
        ('{"code":"echo","stream":true}', "'stream'"),
        ('{"code":"cat","stdin_open":true}', "'stdin_open'"),
        ('{"id":1,"id":2,"code":"echo"}', "repeated"),
        ('{"code":"echo","colour":1}', "colour"),
        (None, "line 2: it is over 64 MiB"),
    ],
)
def test_a_bad_line_is_answered_in_its_place(daemon, line, cause):
    good = '{"code":"echo ok"}'

    done = daemon.snipctl("batch", "-l", "sh", input=f"{good}\n{line or 'x' * (65 << 20)}\n{good}")

    before, bad, after = replies(done)
    assert before["stdout"] == after["stdout"] == "ok\n"
    assert cause in bad["error"]["message"] and done.returncode == TROUBLE


def test_a_reply_does_not_wait_for_the_end_of_input(daemon):
    with spawn(daemon, "batch", "-l", "sh", bufsize=0) as client:
        for word in "ab":
            client.stdin.write(lines({"code": f"echo {word}"}).encode())
            assert json.loads(client.stdout.readline())["stdout"] == f"{word}\n"


def test_jobs_says_how_many_run_at_once(daemon, folder):
    flags = ["batch", "-l", "sh", "-t", "workspace-write", "-w", folder, "--jobs"]
    alone = {"code": "mkdir lock && sleep 0.05 && rmdir lock"}
    together = {"code": "mktemp -p .; until [ $(ls | wc -l) = 3 ]; do sleep 0.01; done"}

    assert "3 ok" in daemon.snipctl(*flags, 1, input=lines(alone) * 3).stderr
    assert "3 ok" in daemon.snipctl(*flags, 3, input=lines(together) * 3).stderr


def test_more_jobs_than_the_queue_holds_lose_nothing(start):
    daemon = start("[daemon]\nslots_per_cpu = 1\nqueue_per_slot = 1\n")
    requests = lines(*({"code": f"echo {n}"} for n in range(60)))

    done = daemon.snipctl("batch", "-l", "sh", "--jobs", 60, input=requests)

    assert [reply["stdout"] for reply in replies(done)] == [f"{n}\n" for n in range(60)]


def test_a_request_that_finds_the_daemon_busy_is_sent_again(folder):
    tries = collections.Counter()

    def respond(request):
        tries[request["code"]] += 1
        reply = result() if tries[request["code"]] > 2 else {"error": {"code": "busy"}}
        return [{"id": request["id"], **reply}]

    with scripted(folder, respond) as endpoint:
        done = endpoint.snipctl("batch", input=lines({"code": "a"}, {"code": "b"}))

    assert (replies(done), tries) == ([result(), result()], {"a": 3, "b": 3})


def test_a_full_queue_is_not_hammered(start):
    daemon = start("[daemon]\nslots_per_cpu = 0.001\nqueue_per_slot = 4\n")

    done = daemon.snipctl("batch", "-l", "lua", "--jobs", 60, input=lines({"code": ""}) * 60)

    # To send all that wait whenever a run ends would be refused hundreds of times.
    assert "60 ok" in done.stderr and 0 < daemon.ask(op="status").refusals["busy"] < 180


def test_the_pauses_grow_while_the_daemon_stays_busy(folder):
    times = []

    def respond(request):
        times.append(time.monotonic())
        reply = result() if len(times) > 5 else {"error": {"code": "busy"}}
        return [{"id": request["id"], **reply}]

    with scripted(folder, respond) as endpoint:
        done = endpoint.snipctl("batch", input=lines({"code": "a"}))

    assert replies(done) == [result()] and times[5] - times[4] >= 0.8


def test_memory_does_not_grow_with_the_input(folder):
    request = lines({"code": "x" * 2000}).encode()

    def peak_kib_after(count):
        for _ in range(count // 20):
            client.stdin.write(request * 20)
            client.stdin.flush()
            assert all(client.stdout.readline() for _ in range(20))
        return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{client.pid}/status").read_text())[1])

    with scripted(folder, lambda asked: [result(id=asked["id"], stdout="y" * 2000)]) as endpoint:
        # AddressSanitizer would otherwise hold on to what is freed.
        env = {**endpoint.env, "ASAN_OPTIONS": "quarantine_size_mb=0"}
        with spawn(endpoint, "batch", env=env) as client:
            early, late = peak_kib_after(5000), peak_kib_after(10000)

    assert late - early < 2048
