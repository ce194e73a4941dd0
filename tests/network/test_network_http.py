"""What the proxy does with requests, responses and tunnels."""

import json

from network_lab import API, denied, lab_fixture, shared_lab_fixture, statuses  # noqa: F401


def body(answer):
    return answer.split("\r\n\r\n", 1)[1]


def test_the_server_is_told_the_checked_host_and_nothing_meant_for_the_proxy(lab):
    result = lab.talk(
        f"GET http://{API}/fields HTTP/1.1\r\nHost: other.example.test\r\nAccept: a\r\nEmpty:\r\n"
        "Proxy-Authorization: Basic eDp5\r\nproxy-connection: keep-alive\r\nAccept: b\r\n\r\n"
    )

    assert json.loads(body(result.answers[0])) == [
        ["Host", API], ["Accept", "a"], ["Empty", ""], ["Accept", "b"], ["Connection", "close"],
    ]  # fmt: skip


def test_the_fields_that_connection_names_are_dropped_but_never_the_framing(lab):
    hidden = "GET /hidden HTTP/1.1\r\n\r\n"
    result = lab.talk(
        f"GET http://{API}/fields HTTP/1.1\r\nX-Hop: 1\r\nConnection: x-hop\r\nX-End: 2\r\n\r\n",
        f"POST http://{API}/ HTTP/1.1\r\nConnection: Content-Length\r\n"
        f"Content-Length: {len(hidden)}\r\n\r\n{hidden}",
    )

    assert [name for name, _ in json.loads(body(result.answers[0]))] == [
        "Host", "X-End", "Connection",
    ]  # fmt: skip
    assert body(result.answers[1]) == hidden and lab.web.requests == ["/fields", "/"]


def test_a_response_with_a_space_before_a_colon_is_mended(lab):
    result = lab.shell(f"curl -sSi {API}/untidy | grep -v '^Date\\|^Server'")

    assert result.stdout == (
        "HTTP/1.1 200 OK\r\nContent-Length: 6\r\nX-Padded: 1\r\nConnection: close\r\n\r\nhello\n"
    )


def test_a_second_request_never_reaches_the_first_ones_server(lab):
    result = lab.talk(
        f"GET http://{API}/stubborn HTTP/1.1\r\n\r\n"
        "GET http://other.example.test/secret HTTP/1.1\r\n\r\n"
    )

    assert result.answers[0].endswith("Connection: close\r\n\r\nstill here\n")
    assert "keep-alive" not in result.answers[0]
    assert lab.web.requests == ["/stubborn"]


def test_bodies_pass_whole_in_both_directions(lab):
    code = f"""
    head -c 5000000 /dev/urandom >sent
    for scheme in http https; do
        for field in 'Expect:' 'Expect: 100-continue' 'Transfer-Encoding: chunked'; do
            curl -sS -H "$field" --data-binary @sent $scheme://{API}/ | cmp - sent && echo same
        done
    done
    curl -sS {API}/unframed/300000 | wc -c
    """
    assert lab.shell(code, timeout_ms=60000).stdout == "same\n" * 6 + "300000\n"


def test_a_tunnel_carries_any_bytes_and_a_half_close(lab):
    data = "".join(map(chr, range(256)))

    result = lab.talk(f"CONNECT {API}:7 HTTP/1.1\r\n\r\n{data}")

    assert (statuses(result), body(result.answers[0])) == ([200], data + "bye")


def test_writing_to_a_tunnel_fails_once_its_server_has_gone(lab):
    code = f"""
import socket
tunnel = socket.create_connection(("127.0.0.1", 3128))
tunnel.sendall(b"CONNECT {API}:80 HTTP/1.1\\r\\n\\r\\nGET / HTTP/1.0\\r\\n\\r\\n")
print(tunnel.makefile().read().split()[-1])
try:
    for _ in range(2000):
        tunnel.sendall(bytes(65536))
except ConnectionError:
    print("refused")
"""
    assert lab.run("python", code, timeout_ms=60000).stdout == "hello\nrefused\n"


def test_a_bad_request_is_answered_with_its_cause_and_goes_nowhere(lab):
    post = f"POST http://{API}/ HTTP/1.1\r\n"
    causes = {
        "\x16\x03\x01\x02\x00": "invalid HTTP method",
        f"GET / HTTP/1.1\r\nHost: {API}\r\n\r\n": "whole http:// URL",
        f"GET https://{API}/ HTTP/1.1\r\n\r\n": "CONNECT for https",
        f"GET http://{API}/\r\n\r\n": "HTTP/1.1",
        f"GET http://{API}/ HTTP/1.1\r\n": "ends too soon",
        f"CONNECT {API} HTTP/1.1\r\n\r\n": "host:port",
        f"CONNECT {API}:65616 HTTP/1.1\r\n\r\n": "host:port",
        f"CONNECT {API}:0 HTTP/1.1\r\n\r\n": "invalid host or port",
        f"CONNECT a..{API}:80 HTTP/1.1\r\n\r\n": "invalid host or port",
        f"{post}Host : other.example.test\r\n\r\n": "invalid character in header",
        f"{post}Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n": "content-length",
        f"{post}Transfer-Encoding: chunked\r\n\r\nzz\r\n": "chunk size",
        f"{post}Cookie: {'x' * 200000}\r\n\r\n": "over 64 KiB",
    }

    result = lab.talk(*causes)

    for answer, cause in zip(result.answers, causes.values(), strict=True):
        assert answer.startswith("HTTP/1.1 400 ") and cause in body(answer)
    assert denied(result) == lab.resolver.questions == lab.web.reached == []


def test_a_refusal_reaches_a_client_that_is_still_sending(lab):
    head = "POST http://other.example.test/ HTTP/1.1\r\nContent-Length: 8000000\r\n\r\n"

    assert statuses(lab.talk(head + "x" * 8000000)) == [403]


def test_a_servers_failure_is_explained_and_is_no_denial(lab):
    lab.allow(f"{API}:80 {API}:81")

    result = lab.get(f"{API}:81"), lab.talk(f"GET http://{API}/garbage HTTP/1.1\r\n\r\n")

    assert [(statuses(each), denied(each)) for each in result] == [([502], [])] * 2
    assert body(result[0].answers[0]) == f"snipd: connect to {API}:81: Connection refused\n"
    assert "bad response from the server" in result[1].answers[0]


def test_stalled_connections_hold_no_other_up(lab):
    lab.allow(f"{API}:80 mute.example.test:80")
    lab.resolver.names["mute.example.test"] = None
    code = f"""
import select, socket, urllib.request
def send(text):
    proxy = socket.create_connection(("127.0.0.1", 3128))
    proxy.sendall(text.encode())
    return proxy
unfinished = send("GET http://")
unread = send("GET http://{API}/bytes/30000000 HTTP/1.1\\r\\n\\r\\n")
unresolved = send("GET http://mute.example.test/ HTTP/1.1\\r\\n\\r\\n")
print(urllib.request.urlopen("http://{API}/").read(), select.select([unresolved], [], [], 0)[0])
print(unresolved.recv(4096).decode().splitlines()[-1])
"""
    assert lab.run("python", code, timeout_ms=60000).stdout.splitlines() == [
        "b'hello\\n' []",
        "snipd: look up mute.example.test: Timeout while contacting DNS servers",
    ]


def test_more_connections_than_are_served_at_once_wait_their_turn(lab):
    lab.allow(f"{API}:7", "network_connections = 300")
    code = f"""
import socket
tunnels = [socket.create_connection(("127.0.0.1", 3128)) for _ in range(300)]
for number, tunnel in enumerate(tunnels):
    tunnel.sendall(b"CONNECT {API}:7 HTTP/1.1\\r\\n\\r\\n%d " % number)
for number, tunnel in enumerate(tunnels):
    tunnel.shutdown(socket.SHUT_WR)
    assert tunnel.makefile("rb").read().endswith(b"\\r\\n\\r\\n%d bye" % number)
"""
    result = lab.run("python", code, timeout_ms=60000)

    assert (result.status, denied(result), len(lab.echo.reached)) == ("ok", [], 300)


def test_connections_that_wait_for_one_name_share_its_lookup(lab):
    lab.allow("mute.example.test:80")
    lab.resolver.names["mute.example.test"] = None
    code = """
import socket
tunnels = [socket.create_connection(("127.0.0.1", 3128)) for _ in range(50)]
for tunnel in tunnels:
    tunnel.sendall(b"CONNECT mute.example.test:80 HTTP/1.1\\r\\n\\r\\n")
print({tunnel.recv(12) for tunnel in tunnels})
"""
    assert lab.run("python", code, timeout_ms=60000).stdout == "{b'HTTP/1.1 502'}\n"
    assert lab.resolver.questions.count(("mute.example.test", "A")) == 2  # one is the retry


def test_the_proxy_has_memory_for_all_its_connections_at_their_fullest(lab):
    code = f"""
import socket
head = b"GET http://{API}/bytes/400000 HTTP/1.1\\r\\nCookie: " + b"x" * 60000
clients = [socket.create_connection(("127.0.0.1", 3128)) for _ in range(256)]
for part in head, b"\\r\\n\\r\\n":
    for client in clients:
        client.sendall(part)
for client in clients:
    client.recv(1)
print(sum(client.makefile("rb").read().endswith(b"x" * 400000) for client in clients))
"""
    assert lab.run("python", code, timeout_ms=60000).stdout == "256\n"
