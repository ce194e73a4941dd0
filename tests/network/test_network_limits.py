"""A run's network is capped, audited, served without privilege, and ends with the run."""

import os
from pathlib import Path

import host
import pytest
from harness import wait_until
from network_lab import API, denied, lab_fixture, shared_lab_fixture, statuses  # noqa: F401
from privileges import assert_own_filter, assert_spare_identity

TUNNEL = f"CONNECT {API}:7 HTTP/1.1\r\n\r\n"
HOLD_A_TUNNEL = f"""
import socket, sys
tunnel = socket.create_connection(("127.0.0.1", 3128))
tunnel.sendall({TUNNEL.encode()})
print(tunnel.recv(100).split()[1].decode())
sys.stdin.read()
"""


def limit(lab, what):
    return {"kind": "limit", "what": what, "rule": f"{lab.daemon.policy_file}:5"}


def audited(lab, run):
    """The result of `run`, and its audit record."""
    before = len(lab.daemon.audit())
    result = run()
    [record] = wait_until(lambda: lab.daemon.audit()[before:], "the audit record")
    return result, record


def proxies(lab):
    pid = lab.daemon.process.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    found = []
    for child in (Path("/proc", child) for child in children):
        try:
            if (child / "cmdline").read_text().startswith("snipd-proxy"):
                found.append(child)
        except (FileNotFoundError, ProcessLookupError):
            continue
    return found


def hold_a_tunnel(connection, **fields):
    connection.send(
        id=1, language="python", code=HOLD_A_TUNNEL, tier="network", stream=True, stdin_open=True,
        **fields,
    )  # fmt: skip
    assert connection.read().data.startswith("200")


def test_connections_are_capped_per_run_by_the_line_that_is_named(lab):
    lab.allow(f"{API}:80", "network_connections = 2")

    result = lab.get(API, API, API)

    assert statuses(result) == [200, 200, 403] and "network_connections" in result.answers[2]
    assert result.denials == [limit(lab, "network_connections")]
    assert (len(lab.web.reached), len(lab.resolver.questions)) == (2, 4)
    assert denied(lab.get(API, API)) == []

    lab.allow(f"{API}:80", "network_connections = 3")
    result = lab.get(API, API, API)
    assert (statuses(result), denied(result)) == ([200] * 3, [])


def test_lookups_that_fail_count_as_connections(lab):
    lab.allow("*.example.test:80", "network_connections = 2")

    assert statuses(lab.get(*(f"{name}.example.test" for name in "abc"))) == [502, 502, 403]
    assert {name for name, _ in lab.resolver.questions} == {"a.example.test", "b.example.test"}


@pytest.mark.parametrize(
    "transfer",
    [
        f"http://{API}/unframed/300000",
        f"https://{API}/bytes/300000",
        f"--data-binary @big http://{API}/",
        f"--data-binary @big https://{API}/",
    ],
)
def test_bytes_are_capped_per_run_by_the_line_that_is_named(lab, transfer):
    code = f"""
    head -c 300000 /dev/zero >big
    curl -fs -o /dev/null {transfer} && echo whole
    curl -s {API}
    """
    lab.allow(f"{API}:80 {API}:443", "network_bytes = 100K")

    result, record = audited(lab, lambda: lab.shell(code))

    assert result.stdout == "snipd: this run has used up its network_bytes\n"
    assert result.denials == record.denials == [limit(lab, "network_bytes")]
    assert record.network["bytes_sent"] + record.network["bytes_received"] == 100 * 1024

    lab.allow(f"{API}:80 {API}:443", "network_bytes = 1M")
    result = lab.shell(code)
    assert (result.stdout, denied(result)) == ("whole\nhello\n", [])


def test_a_transfer_may_end_exactly_at_the_cap(lab):
    lab.allow(f"{API}:7", "network_bytes = 13B")

    result = lab.talk(TUNNEL + "hello")

    assert result.answers[0].endswith("hellobye") and denied(result) == []


def test_the_audit_record_has_hosts_connections_and_bytes(lab):
    refused = "CONNECT other.example.test:7 HTTP/1.1\r\n\r\n"

    result, record = audited(lab, lambda: lab.talk(TUNNEL + "hello", refused, TUNNEL + "again"))

    assert record.network == {
        "connections": 2, "bytes_sent": 10, "bytes_received": 16, "hosts": [f"{API}:7"],
    }  # fmt: skip
    assert denied(record) == denied(result) == [("host", "other.example.test:7")]


def test_refused_hosts_are_listed_once_each_and_capped(lab):
    names = [f"n{number}.example.test" for number in range(500)]

    result = lab.get(names[0], *names, API)

    assert statuses(result) == [403] * 501 + [200]
    assert denied(result) == [("host", f"{name}:80") for name in names[:8]]


def test_the_longest_name_is_reported_whole(lab):
    name = ".".join(["a" * 62] * 3 + ["b" * 59, "test"])

    assert denied(lab.get(name)) == [("host", f"{name}:80")]


def test_each_run_has_a_confined_proxy_of_its_own(lab):
    wait_until(lambda: not proxies(lab), "earlier proxies to end")
    with lab.daemon.connect() as first, lab.daemon.connect() as second:
        hold_a_tunnel(first)
        hold_a_tunnel(second)

        users = set()
        for proxy in proxies(lab):
            lines = (proxy / "status").read_text().splitlines()
            status = {key: value.split() for key, value in (line.split(":", 1) for line in lines)}
            users.update(status["Uid"])
            assert_spare_identity(proxy.name)
            assert_own_filter(proxy.name, lab.daemon.process.pid)
            assert status["CapPrm"] == status["CapBnd"] == ["0" * 16]
            assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
            assert status["Threads"] == ["1"] and os.listdir(proxy / "root") == []
        assert len(users) == 2 and "0" not in users


def test_policy_sets_the_proxys_memory(lab):
    lab.allow(f"{API}:7", "[daemon]\nproxy_memory = 48M")
    wait_until(lambda: not proxies(lab), "earlier proxies to end")
    with lab.daemon.connect() as connection:
        hold_a_tunnel(connection)
        [groups] = [host.cgroups_of(proxy.name) for proxy in proxies(lab)]

        file = "memory.limit_in_bytes" if host.HYBRID else "memory.max"
        assert int((groups.get("memory", groups[""]) / file).read_text()) == 48 << 20


def test_a_proxy_that_its_filter_stops_lets_nothing_through(lab):
    lab.allow(f"{API}:80", "[daemon]\nproxy_seccomp = helper")

    with lab.daemon.connect() as connection:
        reply = connection.ask(language="shell", tier="network", code=f"curl -fs {API}")

    assert reply.get("status") != "ok" and not lab.web.reached
    lab.daemon.log_file.write_text("")
    lab.allow(f"{API}:80")
    assert statuses(lab.get(API)) == [200]


@pytest.mark.parametrize("last_request", [{"op": "stdin", "eof": True}, {"op": "cancel"}])
def test_the_proxy_and_its_connections_end_with_the_run(lab, last_request):
    with lab.daemon.connect() as connection:
        hold_a_tunnel(connection)
        assert proxies(lab)
        wait_until(lambda: lab.echo.reached, "the server to see the tunnel")

        connection.send(id=1, **last_request)

        wait_until(lambda: not proxies(lab), "the proxy to end")
        wait_until(lambda: not lab.echo.open, "the server to see the tunnel end")


def test_each_call_of_a_session_has_the_network_and_denials_of_its_own(lab):
    fetch = "print(urlopen('http://{}/').read())"
    lab.run("python", "from urllib.request import urlopen", session="net")

    refused = lab.run("python", fetch.format("other.example.test"), session="net")
    served = lab.run("python", fetch.format(API), session="net")

    assert denied(refused) == [("host", "other.example.test:80")]
    assert (served.stdout, denied(served)) == ("b'hello\\n'\n", [])


def test_snipctl_says_what_would_help(lab):
    code = "curl -sS https://other.example.test/"

    done = lab.daemon.snipctl("exec", "--tier", "network", "--lang", "shell", "-c", code)

    assert "other.example.test:443" in done.stderr and "50-test.conf:4" in done.stderr
