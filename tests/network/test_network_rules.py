"""Which names and addresses a run reaches. Every address here lies within the lab."""

import subprocess

import pytest
from harness import SNIPD
from network_lab import lab_fixture, shared_lab_fixture  # noqa: F401
from network_lab import API, INTERNAL, PUBLIC, PUBLIC6, SILENT6, denied, statuses

OWN = ["127.0.0.1", "127.9.9.9", "0.0.0.0", "::1", "::"]
# The first and a further address of an interface, and one that only a local route gives.
OWN += ["203.0.113.1", "203.0.113.2", "2001:db8::1", "198.51.100.5"]
LOOPBACK_SPELLINGS = [
    "127.0.0.1", "127.1", "127.0.1", "2130706433", "0x7f000001", "0X7F.1", "0177.0.0.1",
    "017700000001", "127.000.000.001", "[::ffff:127.0.0.1]", "[::FFFF:7f00:1]",
    "[0:0:0:0:0:ffff:7f00:0001]", f"{API}@127.0.0.1",
]  # fmt: skip


def item(address):
    return f"[{address}]:80" if ":" in address else f"{address}:80"


def test_nobody_has_the_tier_as_shipped(daemon):
    assert daemon.shell("true", tier="network").error.code == "forbidden"


def test_an_empty_list_reaches_nothing(lab):
    lab.allow("")

    assert statuses(lab.get(API, PUBLIC)) == [403, 403]
    assert lab.resolver.questions == lab.web.reached == []


def test_the_proxy_is_the_only_way_out(lab):
    lab.allow(f"{PUBLIC}:80")

    result = lab.shell(f"curl -s --noproxy '*' {PUBLIC}; echo $?; curl -s {PUBLIC}")

    assert (result.stdout, lab.web.reached) == ("7\nhello\n", [PUBLIC])


def test_other_tiers_have_no_proxy(lab):
    result = lab.daemon.shell(f"env | grep -ci _proxy=; curl -s -x 127.0.0.1:3128 {API}; echo $?")

    assert (result.stdout, lab.web.reached) == ("0\n7\n", [])


def test_a_refusal_names_its_line_and_changing_that_line_lifts_it(lab):
    lab.allow("other.example.test:80")

    result = lab.get(API, API)

    assert result.answers[0].endswith(f"\r\n\r\nsnipd: {API}:80 is not in allow_hosts\n")
    [denial] = result.denials
    assert denial == {"kind": "host", "what": f"{API}:80", "rule": f"{lab.daemon.policy_file}:4"}

    lab.allow(f"other.example.test:80 {API}:80")
    result = lab.get(API)
    assert (statuses(result), denied(result)) == ([200], [])


def test_an_unlisted_name_is_never_looked_up(lab):
    lab.allow(f"{API}:80 *.sub.example.test:80")
    listed = [API, "a.sub.example.test", "a.b.sub.example.test"]
    unlisted = ["sub.example.test", "xsub.example.test", f"x.{API}", f"{API}.other.test", "api"]
    lab.resolver.names = dict.fromkeys(listed + unlisted, [PUBLIC])

    assert statuses(lab.get(*unlisted, f"{API}:7", PUBLIC)) == [403] * 7
    assert lab.resolver.questions == []
    assert statuses(lab.get(*listed, "API.Example.Test.")) == [200] * 4
    assert {name for name, _ in lab.resolver.questions} == set(listed)


def test_a_listed_name_is_looked_up_as_it_stands(lab):
    lab.allow("wiki:80 gone.example.test:80")
    lab.resolver.names = {"wiki.corp.test": [PUBLIC], "gone.example.test.corp.test": [PUBLIC]}

    result = lab.get("wiki", "gone.example.test")

    assert (statuses(result), denied(result)) == ([502, 502], [])
    assert "look up wiki: Domain name not found" in result.answers[0]
    assert {name for name, _ in lab.resolver.questions} == {"wiki", "gone.example.test"}


def test_a_connection_goes_to_the_address_of_its_one_lookup(lab):
    lab.resolver.next_names[API] = ["127.0.0.1"]

    assert statuses(lab.get(API, API)) == [200, 403]
    assert sorted(lab.resolver.questions) == [(API, "A")] * 2 + [(API, "AAAA")] * 2
    assert (lab.web.reached, lab.own_web.reached) == ([PUBLIC], [])


@pytest.mark.parametrize("address", OWN + INTERNAL.split())
def test_an_internal_address_is_refused_until_it_is_listed_itself(lab, address):
    lab.resolver.names[API] = [address]
    lab.allow(f"{API}:80 {item(address).removesuffix(':80')}:7")

    result = lab.get(API, item(address))

    assert statuses(result) == [403, 403]
    assert f"{API} leads to {item(address)}, a" in result.answers[0]
    assert denied(result) == [("host", f"{API}:80"), ("host", item(address))]
    assert lab.web.reached == lab.own_web.reached == []

    lab.allow(f"{API}:80 {item(address)}")
    assert statuses(lab.get(API, item(address))) == [200, 200]
    assert len((lab.own_web if address in OWN else lab.web).reached) == 2


@pytest.mark.parametrize(
    "answer, refused",
    [
        ("::ffff:7f00:1", "127.0.0.1:80"),
        ("::ffff:a09:a", "10.9.0.10:80"),
        ("::ffff:cb00:7101", "203.0.113.1:80"),
        ("64:ff9b::cb00:7101", "[64:ff9b::cb00:7101]:80"),
    ],
)
def test_an_ipv4_address_cannot_hide_in_an_ipv6_answer(lab, answer, refused):
    lab.resolver.names[API] = [answer]

    assert denied(lab.get(API)) == [("host", f"{API}:80"), ("host", refused)]
    assert lab.web.reached == lab.own_web.reached == []


def test_every_spelling_of_an_address_is_that_address(lab):
    tunnels = [f"CONNECT {host}:80 HTTP/1.1\r\n\r\n" for host in LOOPBACK_SPELLINGS[:-1]]

    for result in lab.get(*LOOPBACK_SPELLINGS), lab.talk(*tunnels):
        assert set(statuses(result)) == {403}
        assert denied(result) == [("host", "127.0.0.1:80")]
    assert lab.own_web.reached == []

    lab.allow("127.0.0.1:80")
    assert set(statuses(lab.get(*LOOPBACK_SPELLINGS))) == {200}
    assert lab.own_web.reached == ["127.0.0.1"] * len(LOOPBACK_SPELLINGS)
    assert lab.resolver.questions == []


def test_an_address_becomes_the_hosts_own_at_once(lab):
    lab.world.add_addresses("lo", "192.0.2.7")
    lab.resolver.names[API] = ["192.0.2.7"]
    code = f"curl -s {API}; read -r; curl -s {API}"

    with lab.daemon.connect() as connection:
        connection.send(
            id=1, language="shell", code=code, tier="network", stream=True, stdin_open=True
        )
        assert connection.read().data == "hello\n"
        lab.host.add_addresses("lo", "192.0.2.7")
        connection.send(id=1, op="stdin", eof=True)
        assert "an address of this host" in connection.read().data
    assert lab.own_web.reached == []


def test_only_the_permitted_addresses_of_a_name_are_tried(lab):
    lab.resolver.names[API] = ["127.0.0.1", "10.9.0.10", PUBLIC, "::1", "203.0.113.1"]

    result = lab.get(API)

    assert (statuses(result), denied(result)) == ([200], [])
    assert (lab.web.reached, lab.own_web.reached) == ([PUBLIC], [])


def test_ipv6_is_served(lab):
    lab.allow(f"{API}:80 [{PUBLIC6}]:80")
    lab.resolver.names[API] = [PUBLIC6]

    assert statuses(lab.get(API, "[2001:DB8:0::0:10]")) == [200, 200]
    assert lab.web.reached == [PUBLIC6] * 2


def test_an_address_that_never_answers_gives_way_to_the_next(lab):
    lab.resolver.names[API] = [SILENT6, PUBLIC]

    assert (statuses(lab.get(API)), lab.web.reached) == ([200], [PUBLIC])


def test_the_hosts_file_counts_under_the_same_rules(lab):
    lab.allow("filed.example.test:80 hidden.example.test:80 localhost:80")

    result = lab.get("filed.example.test", "first.example.test", "localhost", "hidden.example.test")

    assert statuses(result) == [200, 403, 403, 502]
    assert "a loopback address" in result.answers[2]
    assert {name for name, _ in lab.resolver.questions} == {"hidden.example.test"}


@pytest.mark.parametrize(
    "text, advice",
    [
        (API, "host:port"),
        (f"https://{API}:443", "no scheme"),
        (f"{API}:70000", "1 to 65535"),
        ("*:443", "*.NAME:port"),
        ("bücher.test:443", "ASCII"),
        ("2001:db8::1:443", "brackets"),
        ('"a.test:443 b.test:443"', "no quotes"),
    ],
)
def test_a_bad_item_is_an_error_with_its_line(folder, text, advice):
    (folder / "50.conf").write_text(f"[tier network]\nallow_hosts = {API}:443 {text}\n")

    check = [SNIPD, "--check", "--policy-dir", folder]
    done = subprocess.run(check, capture_output=True, text=True)

    assert done.returncode != 0
    assert "50.conf:2" in done.stderr and advice in done.stderr
