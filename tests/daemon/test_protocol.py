"""The socket: requests, replies, streams, and input that is not what it should be."""

import base64
import contextlib
import json
import select
import signal
import socket

import host
import pytest
from harness import AMPLE_MS, PATIENCE, encode, wait_until
from host import Sleeper


def test_a_result_keeps_stdout_stderr_and_the_exit_code_apart(daemon):
    result = daemon.run("SH", "echo out; echo err >&2; exit 3", id="a")

    usage = [result.pop(name) for name in ("duration_ms", "queue_ms", "cpu_ms", "cpu_wait_ms")]
    assert result.pop("memory_peak_bytes") > 0 and all(ms >= 0 for ms in usage)
    assert result.pop("run") > 0
    assert result == {
        "id": "a",
        "language": "shell",
        "tier": "read-only",
        "status": "error",
        "stdout": "out\n",
        "stderr": "err\n",
        "exit_code": 3,
    }


@pytest.mark.parametrize(
    "code, status, exit_code",
    [
        ("", "ok", 0),
        ("exit 124", "error", 124),
        ("exit 137", "error", 137),
        ("kill -SEGV $$", "signal", 139),
        ("kill -KILL $$", "signal", 137),
    ],
)
def test_an_exit_code_never_passes_for_a_verdict(daemon, code, status, exit_code):
    result = daemon.shell(code)

    assert (result.status, result.exit_code, "message" in result) == (status, exit_code, False)
    assert result.get("signal") == (f"SIG{code[6:10]}" if status == "signal" else None)


@pytest.mark.parametrize("text", ["0", "-7", "123456789012345678901234567890", '""', '"é\\u0000"'])
def test_an_id_comes_back_as_it_was_written(daemon, text):
    with daemon.connect() as connection:
        connection.send_raw(b'{"op":"info","id":%s}\n' % text.encode())
        assert connection.lines.readline().startswith(b'{"id":%s,' % text.encode())


def test_info_lists_what_the_caller_may_use(start):
    info = start(stretched=False).ask(op="info")
    python = next(language for language in info.languages if language["name"] == "python")

    assert info.protocol == 1 and info.databases == []
    assert {tier["name"] for tier in info.tiers} == {
        "pure", "read-only", "workspace-write", "draft",
    }  # fmt: skip
    assert python["available"] and python["aliases"] == ["py", "python3"]
    assert python["limits"]["read-only"] == {
        "timeout_ms": 10000,
        "max_timeout_ms": 60000,
        "memory_mb": 512,
        "max_memory_mb": 2048,
        "code_bytes": 1 << 20,
        "output_bytes": 1 << 20,
    }


def test_replies_come_as_runs_end(daemon):
    with Sleeper(daemon) as slow:
        assert slow.connection.ask(id=2, language="shell", code="").id == 2
        result = slow.cancel()

    assert (result.id, result.status, result.exit_code) == (slow.name, "cancelled", 130)


def test_many_pipelined_requests_each_get_their_own_reply(daemon):
    with daemon.connect() as connection:
        for n in range(200):
            connection.send(id=n, language="lua", code=f"print({n})")
        replies = [connection.read() for _ in range(200)]

    assert sorted((reply.id, reply.stdout) for reply in replies) == [
        (n, f"{n}\n") for n in range(200)
    ]


def test_a_half_close_ends_stdin_but_cancels_nothing(daemon):
    with daemon.connect() as connection:
        connection.send_raw(b'{"id":1,"language":"shell","code":"cat; echo end","stdin_open":true}')
        connection.socket.shutdown(socket.SHUT_WR)
        assert connection.read().stdout == "end\n" and connection.lines.read() == b""


def test_cancel_and_stdin_for_a_run_that_is_over_are_ignored(daemon):
    with daemon.connect() as connection:
        connection.ask(id=1, language="shell", code="")
        connection.send(op="cancel", id=1)
        connection.send(op="stdin", id=1, data="late")
        assert connection.ask(id=1, language="shell", code="echo again").stdout == "again\n"


def test_an_id_in_flight_cannot_be_used_again(daemon):
    with Sleeper(daemon) as run:
        error = run.connection.ask(id=run.name, language="shell", code="").error
        assert error.code == "bad_request" and "still in flight" in error.message
        assert "closed" in run.connection.ask(op="stdin", id=run.name, data="x").error.message
        assert run.cancel().status == "cancelled"


def test_a_stream_and_open_stdin_make_a_conversation(daemon):
    with daemon.connect() as connection:
        code = 'while read -r line; do echo "<$line>"; done; echo bye >&2'
        connection.send(id=1, language="shell", code=code, stream=True, stdin_open=True)
        assert connection.ask(op="stdin", id=1, data="a\n") == {
            "id": 1,
            "event": "stdout",
            "data": "<a>\n",
        }
        assert connection.ask(
            op="stdin", id=1, data_base64=encode(b"\xff\n")
        ).data_base64 == encode(b"<\xff>\n")
        assert connection.ask(op="stdin", id=1, eof=True).event == "stderr"
        result = connection.read()

    assert (result.status, result.stdout, result.stderr) == ("ok", "", "")


def streamed(daemon, language, code, **fields):
    with daemon.connect() as connection:
        events = [connection.ask(language=language, code=code, stream=True, **fields)]
        while "event" in events[-1]:
            events.append(connection.read())
    return events[:-1], events[-1]


def test_a_stream_is_never_split_inside_a_character(daemon):
    code = "import os, time\nfor byte in '🙂é'.encode(): os.write(1, bytes([byte])); time.sleep(.02)"
    events, _ = streamed(daemon, "python", code)

    assert "".join(event.data for event in events) == "🙂é"


def test_a_stream_passes_the_output_cap_and_stops_at_its_own(start):
    daemon = start("[defaults]\nmax_stream = 3M")
    events, result = streamed(daemon, "shell", "yes | head -c 4000000")

    assert "".join(event.data for event in events) == "y\n" * (3 << 19)
    assert result.status == "ok" and result.truncated == {"stdout": 4000000}
    assert host.rule_text(host.denied(result)["max_stream"]) == "max_stream = 3M"


def test_every_byte_goes_in_and_comes_out(daemon):
    data = bytes(range(256)) * 1000
    result = daemon.shell("cat", stdin_base64=encode(data))

    assert base64.b64decode(result.stdout_base64) == data
    assert result.stdout == data.decode(errors="replace")
    assert daemon.shell(r"printf 'a\0b'").stdout == "a\0b"


def test_stdin_that_is_never_read_does_not_hold_the_run_up(daemon):
    assert daemon.shell("echo done", stdin="x" * (8 << 20)).stdout == "done\n"


def test_arguments_and_variables_stay_text(daemon):
    words = ["", "a b", "$(id)", "'\"\\", "-x", "é\n"]
    result = daemon.shell('printf "%s|" "$@" "$ODD"', args=words, env={"ODD": "a=b; `id`"})

    assert result.stdout == "|".join(words) + "|a=b; `id`|"


@pytest.mark.parametrize(
    "language, code",
    [
        ("shell", "if true; then\n  echo 'a\nb'\nfi\n"),
        ("python", "#!/bin/python\nprint('''a\nb''')\n"),
        ("lua", "print([[a\nb]])\n"),
        ("ruby", "puts <<E\na\nb\nE\n"),
        ("js", "console.log(`a\nb`)\n"),
        ("ts", "console.log(`a\nb` as string)\n"),
        ("sql", ".headers off\n.mode list\nselect 'a\nb';\n"),
    ],
)
def test_code_with_crlf_and_a_byte_order_mark_runs_like_clean_code(daemon, language, code):
    assert daemon.run(language, "\ufeff" + code.replace("\n", "\r\n")).stdout == "a\nb\n"


def test_null_fields_blank_lines_and_crlf_are_harmless(daemon):
    with daemon.connect() as connection:
        request = {"language": "sh", "code": "echo ok", "tier": None, "id": None, "timeout_ms": 5e3}
        connection.send_raw(b"\xef\xbb\xbf\r\n \n" + json.dumps(request).encode() + b"\r\n")
        assert connection.read().stdout == "ok\n"


def line(**fields):
    return json.dumps({"id": 1, "language": "shell", "code": "", **fields}).encode()


@pytest.mark.parametrize(
    "sent, code, cause",
    [
        (b"hello", "bad_request", "not JSON"),
        (b'{"code":"x"', "bad_request", "ends too soon"),
        (b'{"code":"x"} x', "bad_request", "text after"),
        (b"{'code':1}", "bad_request", "double quotes"),
        (b'{"timeout_ms":01}', "bad_request", "not JSON"),
        (b'{"code":"\xff"}', "bad_request", "invalid UTF-8, at byte 9"),
        (b'{"code":"a\0b"}', "bad_request", "control character"),
        (b"[" * 100000, "bad_request", "nested"),
        (b"[]", "bad_request", "JSON object"),
        (b'{"id":1,"code":"a","code":"b"}', "bad_request", "'code' is given twice"),
        (b'{"Code":"a","id":1}', "bad_request", "unknown field 'Code'; did you mean 'code'"),
        (b'{"id":1,"code\\u0000x":"a"}', "bad_request", "unknown field"),
        (b'{"id":1,"code":"a"}', "bad_request", "language is missing"),
        (b'{"id":1,"language":"sh"}', "bad_request", "code is missing"),
        (b'{"id":1.5}', "bad_request", "id must be"),
        (b'{"op":"cancel"}', "bad_request", "needs an id"),
        (b'{"id":1,"op":"run"}', "bad_request", "op must be"),
        (b'{"id":1,"op":"info","code":""}', "bad_request", "no field 'code'"),
        (b'{"id":1,"env":{"A":"1","A":"2"}}', "bad_request", "twice"),
        (line(timeout=5), "bad_request", "did you mean 'timeout_ms'"),
        (line(code=5), "bad_request", "code must be a string"),
        (line(code="a\0b"), "bad_request", "NUL"),
        (line(code="\ud800"), "bad_request", "surrogate"),
        (line(stdin="a\0b"), "bad_request", "base64"),
        (line(stdin="a", stdin_base64="YQ=="), "bad_request", "not both"),
        (line(stdin_base64="a!"), "bad_request", "base64"),
        (line(timeout_ms=0), "bad_request", "timeout_ms must be"),
        (line(timeout_ms=-1), "bad_request", "timeout_ms must be"),
        (line(timeout_ms=1.5), "bad_request", "timeout_ms must be"),
        (line(timeout_ms="5"), "bad_request", "timeout_ms must be"),
        (line(timeout_ms=2**64 + 5), "bad_request", "timeout_ms must be"),
        (line(timeout_ms=60001), "bad_request", "at most 60000"),
        (line(cpu_limit_ms=60001), "bad_request", "at most 60000"),
        (line(memory_mb=2**44 + 1), "bad_request", "at most 2048"),
        (line(stream="yes"), "bad_request", "true or false"),
        (line(args="a"), "bad_request", "array of strings"),
        (line(args=[1]), "bad_request", "array of strings"),
        (line(env={"A": 1}), "bad_request", "object of strings"),
        (line(env={"A=B": ""}), "bad_request", "no ="),
        (line(format="csv"), "bad_request", "no format"),
        (line(input=1), "bad_request", "pure"),
        (line(tier="gold"), "bad_request", "no tier 'gold'"),
        (line(tier="pure"), "forbidden", "shell has no tier 'pure'"),
        (line(language="cobol"), "unknown_language", "python"),
        (line(language=".cob"), "unknown_language", "extension"),
        (line(code="#" * ((1 << 20) + 1)), "too_large", "at most 1048576"),
        (line(args=["x" * 200000]), "too_large", "args"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_input_names_its_cause_and_costs_only_that_request(daemon, sent, code, cause):
    with daemon.connect() as connection:
        connection.send_raw(sent + b"\n")
        reply = connection.read()
        assert reply.error.code == code and cause in reply.error.message
        assert reply.get("id") == (
            1 if b'"id":1,' in sent.replace(b" ", b"").replace(b"}", b",") else None
        )
        assert connection.ask(language="shell", code="echo ok").stdout == "ok\n"


def test_the_limits_themselves_are_allowed(daemon):
    assert daemon.shell("#" * (1 << 20), timeout_ms=60000, memory_mb=2048).status == "ok"
    assert daemon.shell("sleep 5", timeout_ms=1).status == "timeout"


def test_an_endless_line_is_refused_before_it_ends(daemon):
    with daemon.connect() as connection:
        connection.send_raw(b'{"id":7,"code":"' + b"x" * (65 << 20))
        reply = connection.read()
        assert (reply.id, reply.error.code) == (7, "too_large")
        connection.send_raw(b"x" * (8 << 20) + b"\n")
        assert connection.ask(language="shell", code="echo ok").stdout == "ok\n"


def test_a_caller_who_never_reads_stalls_only_that_connection(start):
    daemon = start()
    with daemon.connect() as deaf:
        for n in range(60):
            deaf.send(id=n, language="shell", code="head -c 900000 /dev/zero | tr '\\0' x")
        wait_until(lambda: (s := daemon.ask(op="status")).queued and not s.running, "it to be held")
        assert daemon.shell("echo ok").stdout == "ok\n"
        assert sorted(len(deaf.read().stdout) for _ in range(60)) == [900000] * 60


def test_every_connection_goes_on_once_a_slow_monitor_has_caught_up(start):
    """The monitor answers no refusal, so only room in its socket can wake these."""
    daemon = start()
    with contextlib.ExitStack() as stack:
        links = [stack.enter_context(daemon.connect()) for _ in range(20)]
        assert all(link.ask(op="info").languages for link in links)
        daemon.process.send_signal(signal.SIGSTOP)
        try:
            for link in links:
                link.send_raw(b"".join(b'{"id":%d,"op":"no"}\n' % n for n in range(200)))
            assert select.select([link.socket for link in links], [], [], PATIENCE)[0]
        finally:
            daemon.process.send_signal(signal.SIGCONT)

        for link in links:
            assert [link.read().id for _ in range(200)] == list(range(200))


def test_a_stream_that_is_not_read_slows_its_run(daemon):
    with daemon.connect() as deaf:
        deaf.send(language="shell", code="head -c 200M /dev/zero", stream=True, timeout_ms=AMPLE_MS)
        assert deaf.socket.recv(1, socket.MSG_PEEK)
        wait_until(lambda: not daemon.ask(op="status").running, "the run to end")
        events = list(iter(lambda: deaf.read().get("event"), None))

    assert 0 < len(events) < 100
