"""snip-http: /v1/exec, who is let in, and what a client can cost."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from agents.common import LONG_POLICY, NO_ACCESS, killed, wait_running
from agents.gateway import BEARER, SNIP_HTTP, TOKEN, Gateway
from harness import PATIENCE, ROOT, encode, wait_until
from prometheus_client.parser import text_string_to_metric_families

REQUEST = {"language": "python", "code": "print(6 * 7)"}
HEAD = f"POST /v1/exec HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\n".encode()


@pytest.fixture(scope="module")
def gateway(daemon):
    with Gateway(daemon, "--max-body", "2M") as started:
        yield started


def test_exec_gives_the_sockets_own_result(daemon, gateway):
    request = {
        "id": "mine", "language": "sh", "code": "cat in - >out; echo $A $1; exit 3", "args": ["b"],
        "env": {"A": "a"}, "stdin": "y", "files": {"in": encode(b"\xff")}, "fetch": ["out"],
    }  # fmt: skip

    status, result = gateway.post("/v1/exec", request)

    direct = daemon.ask(**request)
    assert status == 200 and result.keys() == direct.keys()
    assert (result.id, result.exit_code, result.stdout) == ("mine", 3, "a b\n")
    assert result.files == {"out": b"\xffy"}


def test_exec_judges_cases(gateway):
    cases = [{"stdin": text, "expected": "1"} for text in ("1.01", "2", "1")]
    options = {"compare": "tokens", "tolerance": 0.1, "stop_on_failure": True, "buffered": False}
    checker = {"language": "shell", "code": 'grep -q 2 "$2"'}

    _, compared = gateway.exec("shell", "cat", cases=cases, **options)
    _, checked = gateway.exec("shell", "cat", cases=cases[:2], checker=checker)

    assert [each["verdict"] for each in compared.cases] == ["accepted", "wrong_answer", "skipped"]
    assert [each["verdict"] for each in checked.cases] == ["wrong_answer", "accepted"]


def test_a_body_may_be_laid_out_as_an_editor_saves_it(gateway):
    request = {"language": "lua", "tier": "pure", "code": "emit(input[1])", "input": [2**62 + 1],
               "op": "exec", "stream": False, "workspace": None}  # fmt: skip
    body = "\ufeff" + json.dumps(request, indent=2).replace("\n", "\r\n") + "\r\n"

    status, result = gateway.post("/v1/exec", body.encode())

    assert (status, result.value) == (200, 2**62 + 1) and "id" not in result


@pytest.mark.parametrize("body, status, cause", [
    ({**REQUEST, "workspace": "/var/tmp"}, 403, "'workspace' cannot be used"),
    (b'{"language":"sh","code":"ls","w\\u006frkspace":"/var/tmp"}', 403, "'workspace'"),
    (b'{"language":"sh","code":"ls","workspace":null,"workspace":"/var/tmp"}', 400, "repeated"),
    ({"op": "status"}, 400, "'op'"),
    ({**REQUEST, "session": "s"}, 400, "'session'"),
    ({**REQUEST, "stream": True}, 400, "'stream'"),
    ({**REQUEST, "stdin_open": True}, 400, "'stdin_open'"),
    ({**REQUEST, "timeout": 5}, 400, "unknown field 'timeout'"),
    ({**REQUEST, "id": [1]}, 400, "'id'"),
    ({**REQUEST, "timeout_ms": "soon"}, 400, "timeout_ms"),
    ({**REQUEST, "language": "cobol"}, 400, "cobol"),
    ({**REQUEST, "tier": "network"}, 403, "network"),
    ({**REQUEST, "code": "#" * (1 << 20) + "\n"}, 413, "code"),
    (dict.fromkeys(map(str, range(65))), 400, "at most 64 fields"),
    (b"", 400, "not JSON"),
    (b'{"code":"1"}\n{"op":"status"}', 400, "text after the value"),
    (b"[]", 400, "JSON object"),
], ids=lambda value: str(value)[-40:])  # fmt: skip
def test_a_refusal_has_its_status_and_names_its_cause(gateway, body, status, cause):
    answered, reply = gateway.post("/v1/exec", body)

    assert answered == status and cause in reply.error.message


@pytest.mark.parametrize("prefix, authorization, status", [
    ("", f"Bearer {TOKEN}", 200),
    ("", f"bearer  {TOKEN}", 200),
    (f"/t/{TOKEN}", None, 200),
    ("", None, 401),
    ("", "Bearer ", 401),
    ("", f"Basic {TOKEN}", 401),
    ("", f"Bearer {TOKEN[:-1]}", 401),
    ("", f"Bearer {TOKEN}x", 401),
    (f"/t/{TOKEN[:-1]}", None, 401),
    (f"/t/{TOKEN}/x", None, 401),
    ("/t/", None, 404),
])  # fmt: skip
def test_a_token_comes_as_a_bearer_or_a_prefix(gateway, prefix, authorization, status):
    headers = {"Authorization": authorization} if authorization else {}

    assert gateway.post(prefix + "/v1/exec", REQUEST, headers)[0] == status
    assert gateway.post(prefix + "/run_code", REQUEST, headers)[0] == status
    assert gateway.get(prefix + "/v1/ping", headers)[0] == status
    assert gateway.get(prefix + "/metrics", headers)[0] == status


def test_tokens_stay_out_of_logs_metrics_and_answers(gateway):
    answers = [gateway.get(f"/t/{TOKEN}/{path}")[1] for path in ("nonesuch", "run_code", "metrics")]
    with gateway.dial() as client:
        client.sendall(f"GET /t/{TOKEN}/v1/ping HTTP/9.9\r\n\r\n".encode())
        answers.append(client.recv(4096))

    assert all(answers) and TOKEN[:16] not in b"".join(answers).decode() + gateway.log()


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_a_token_file_may_hold_several_as_an_editor_saves_them(daemon, end):
    first, second = "a" * 16, "b" * 16
    text = f"\ufeff{first}{end}{end}# the old one{end}  {second}  # for CI"
    with Gateway(daemon, tokens=text.encode()) as gateway:
        statuses = [gateway.get(f"/t/{token}/v1/ping", {})[0] for token in (first, second, TOKEN)]

    assert statuses == [200, 200, 401]


@pytest.mark.parametrize("tokens, args, cause", [
    (None, "--listen 127.0.0.1:0", "--token-file"),
    (TOKEN, "--listen 127.0.0.1:0 --no-auth", "either"),
    ("\n# none\n", "--listen 127.0.0.1:0", "holds no token"),
    ("\nsecret\n", "--listen 127.0.0.1:0", "tokens:2: a token needs at least 16"),
    ("secretsecretsecret secret", "--listen 127.0.0.1:0", "tokens:1: a token may hold only"),
    (TOKEN, "", "--listen"),
    (TOKEN, "--listen 8080", "ADDRESS:PORT"),
    (TOKEN, "--listen 127.0.0.1:70000", "ADDRESS:PORT"),
    (TOKEN, "--listen 127.0.0.1:0 --queue-timeout 5", "such as 10s"),
    (TOKEN, "--listen 127.0.0.1:0 --max-body 1G", "up to 64M"),
])  # fmt: skip
def test_it_does_not_start_unless_its_settings_are_clear(tmp_path, tokens, args, cause):
    (tmp_path / "tokens").write_text(tokens or "")
    command = [SNIP_HTTP, *args.split(), *(["--token-file", "tokens"] if tokens else [])]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=PATIENCE)

    assert done.returncode != 0 and cause in done.stderr and "secret" not in done.stderr


@pytest.mark.parametrize("header", [
    {"Origin": "http://example.org"}, {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"},
])  # fmt: skip
def test_web_pages_are_refused_with_a_token_or_with_no_auth(daemon, gateway, header):
    with Gateway(daemon, tokens=None) as unguarded:
        assert unguarded.post("/v1/exec", REQUEST, {})[1].stdout == "42\n"
        assert unguarded.post("/v1/exec", REQUEST, header)[0] == 403
        assert unguarded.request("OPTIONS", "/run_code", headers=header)[0] == 403
    assert gateway.post("/run_code", REQUEST, {**BEARER, **header})[0] == 403


def test_a_body_past_the_cap_is_refused_before_it_is_sent(gateway):
    with gateway.dial() as client:
        client.sendall(HEAD + b"Content-Length: 2097153\r\n\r\n")

        assert client.recv(4096).startswith(b"HTTP/1.1 413")


def test_a_chunked_body_is_capped_too(gateway):
    def chunks(count):
        return [json.dumps(REQUEST).encode(), *[b" " * (1 << 20)] * count]

    assert gateway.request("POST", "/v1/exec", iter(chunks(1)))[0] == 200
    assert gateway.request("POST", "/v1/exec", iter(chunks(3)))[0] == 413


@pytest.mark.parametrize("opening", [
    b"", HEAD + b"X-Slow: ", HEAD + b"Content-Length: 99999\r\n\r\n",
], ids=["idle", "headers", "body"])  # fmt: skip
def test_a_client_that_trickles_is_dropped(daemon, opening):
    def dropped():
        try:
            client.sendall(b"x" if opening else b"")
            return client.recv(1) == b""
        except BlockingIOError:
            return False
        except ConnectionError:
            return True

    with Gateway(daemon, "--client-timeout", "200ms") as gateway, gateway.dial() as client:
        client.sendall(opening)
        client.setblocking(False)

        assert wait_until(dropped, "the connection to be closed")


@contextlib.contextmanager
def sent_with_a_hangup(gateway, data):
    """The gateway finds the bytes and their end at once, as it does when it is busy."""
    gateway.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, gateway.process.pid, os.WSTOPPED)
    with gateway.dial() as client:
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        gateway.process.send_signal(signal.SIGCONT)
        yield client


@pytest.mark.parametrize("opening", [
    HEAD + b"X-Slow: ",
    HEAD + b"Content-Length: 99999\r\n\r\n",
    HEAD + b"Content-Length: 99999\r\n\r\n{",
    HEAD + b"Expect: 100-continue\r\nContent-Length: 99999\r\n\r\n",
    HEAD + b"Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n",
], ids=["headers", "no body", "body", "continue", "chunks"])  # fmt: skip
def test_a_client_that_hangs_up_midway_is_not_waited_for(daemon, opening):
    with Gateway(daemon, "--client-timeout", "10min") as gateway:
        with sent_with_a_hangup(gateway, opening) as client, client.makefile("rb") as answer:
            assert answer.read() in (b"", b"HTTP/1.1 100 Continue\r\n\r\n")


@pytest.mark.parametrize("path, status", [(b"/nonesuch", b"404"), (b"/healthz", b"200")])
def test_a_client_that_only_stops_sending_is_answered_if_it_wants_no_run(daemon, path, status):
    with Gateway(daemon, "--client-timeout", "10min") as gateway:
        request = b"GET " + path + b" HTTP/1.1\r\nHost: x\r\n\r\n"
        with sent_with_a_hangup(gateway, request) as client, client.makefile("rb") as answer:
            assert answer.read().startswith(b"HTTP/1.1 " + status)


def test_bodies_held_at_once_are_capped(daemon):
    def refused():
        with gateway.dial() as late:
            late.sendall(HEAD + b"Expect: 100-continue\r\nContent-Length: 67108864\r\n\r\n")
            return late.recv(4096).startswith(b"HTTP/1.1 503")

    with Gateway(daemon, "--client-timeout", "10min") as gateway:
        with contextlib.ExitStack() as clients:
            while not refused():
                client = clients.enter_context(gateway.dial())
                client.sendall(HEAD + b"Content-Length: 67108864\r\n\r\n" + b" " * (60 << 20))
                assert len(os.listdir(f"/proc/{gateway.process.pid}/fd")) < 30
            assert gateway.get("/healthz")[0] == 200

        wait_until(lambda: not refused(), "the memory to be given back")


def test_a_run_may_outlast_both_timeouts(daemon):
    with Gateway(daemon, "--client-timeout", "1s", "--queue-timeout", "1s") as gateway:
        assert gateway.exec("shell", "sleep 1.5; echo done")[1].stdout == "done\n"


def test_one_connection_carries_many_requests(gateway):
    with contextlib.closing(gateway.connect()) as connection:
        statuses, ports = [], set()
        for path in ("/v1/exec", "/nonesuch", "/run_code", "/metrics", "/v1/exec"):
            connection.request("POST", path, json.dumps(REQUEST), BEARER)
            ports.add(connection.sock.getsockname())
            with connection.getresponse() as response:
                statuses.append(response.read() and response.status)

    assert statuses == [200, 404, 200, 405, 200] and len(ports) == 1


def test_hanging_up_cancels_the_run(start):
    daemon = start(LONG_POLICY)
    with Gateway(daemon) as gateway:
        with contextlib.closing(gateway.connect()) as connection:
            body = json.dumps({"language": "shell", "code": "sleep 3000"})
            connection.request("POST", "/v1/exec", body, BEARER)
            wait_running(daemon, 1)

        wait_running(daemon, 0)
        wait_until(lambda: b'code="499"} 1' in gateway.get("/metrics")[1], "the count")


def test_health_follows_the_daemon_and_the_gateway_reconnects(start):
    daemon = start(LONG_POLICY)
    with Gateway(daemon) as gateway, ThreadPoolExecutor() as threads:
        assert gateway.get("/healthz", {})[0] == 200
        lost = threads.submit(gateway.exec, "shell", "sleep 3000")
        wait_running(daemon, 1)
        with killed(daemon):
            assert lost.result()[0] == 503
            wait_until(lambda: gateway.get("/healthz", {})[0] == 503, "ill health")
            assert gateway.run_code("python", "print(1)")[0] == 504
            assert gateway.gauge("daemon_up") == 0

        assert gateway.exec("python", "print(1)")[1].stdout == "1\n"
        assert gateway.get("/healthz", {})[0] == 200


def test_a_gateway_without_access_is_unhealthy_and_says_why(start):
    daemon = start(NO_ACCESS)
    with Gateway(daemon) as gateway:
        status, reply = gateway.post("/v1/exec", REQUEST)

        assert status == 503 and gateway.get("/healthz")[0] == 503
        assert reply.error.message == daemon.ask(op="info").error.message
        assert gateway.log().count(reply.error.message) == 1


def test_stopping_answers_what_is_running(start):
    daemon = start()
    with Gateway(daemon) as gateway, ThreadPoolExecutor() as threads:
        running = threads.submit(gateway.exec, "shell", "sleep 0.5; echo done")
        wait_until(lambda: running.done() or gateway.gauge("running"), "the run")
        gateway.process.terminate()

        assert running.result()[1].stdout == "done\n"
        assert gateway.process.wait(PATIENCE) == 0


def test_prometheus_can_read_the_metrics(daemon):
    with Gateway(daemon) as gateway:
        for language, code in (("python", "pass"), ("python", "1/0"), ("cobol", ""), ("c", "?")):
            gateway.exec(language, code)
        families = text_string_to_metric_families(gateway.get("/metrics")[1].decode())

    samples = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert samples["snip_http_requests_total", "/v1/exec", "200"] == 3
    assert samples["snip_http_requests_total", "/v1/exec", "400"] == 1
    for outcome in ("ok", "error", "compile_error", "unknown_language"):
        assert samples["snip_http_runs_total", outcome] == 1
    assert samples["snip_http_run_seconds_bucket", "+Inf"] == 4
    assert samples["snip_http_slots",] == daemon.ask(op="status").slots
    assert (samples["snip_http_running",], samples["snip_http_daemon_up",]) == (0, 1)


def test_the_unit_is_valid(tmp_path):
    unit = tmp_path / "snip-http.service"
    text = (ROOT / "client/http" / unit.name).read_text()
    unit.write_text(text.replace("/usr/local/bin/snip-http", SNIP_HTTP))

    verified = subprocess.run(["systemd-analyze", "verify", "--man=no", unit], capture_output=True)

    assert (verified.returncode, verified.stderr) == (0, b"")


def test_the_units_user_gets_only_tiers_that_change_nothing(start, folder):
    (folder / "etc").mkdir()
    sysusers = ROOT / "client/http/snip-http.sysusers"
    subprocess.run(["systemd-sysusers", "--root", folder, sysusers], check=True)
    passwd = folder / "etc/passwd"
    name, _, uid, *_ = passwd.read_text().split(":")
    passwd.write_text(passwd.read_text() + "root:x:0:0::/root:/bin/sh\n")
    with_passwd = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/passwd && exec "$@"']
    daemon = start(wrapper=[*with_passwd, passwd])
    identity = {"user": int(uid), "group": 65534, "extra_groups": []}

    with Gateway(daemon, executable=shutil.copy(SNIP_HTTP, folder), **identity) as gateway:
        assert gateway.post("/v1/exec", REQUEST)[1].stdout == "42\n"
        assert gateway.post("/v1/exec", {**REQUEST, "tier": "workspace-write"})[0] == 403
    tiers = daemon.ask(uid=int(uid), gid=65534, op="info").tiers
    assert {tier["name"] for tier in tiers} == {"pure", "read-only"}
    assert f"\nUser={name}\n" in (ROOT / "client/http/snip-http.service").read_text()
