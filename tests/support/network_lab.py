"""
Two network namespaces, joined to each other and to nothing else. Daemons run in the "host", with
their own resolv.conf, hosts and certificates; the mock servers and resolver are in the "world".
"""

import contextlib
import ctypes
import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import network_mocks as mocks
import pytest
from harness import Daemon

CLONE_NEWNET = 0x40000000
# From the ranges for documentation, which the proxy treats as public.
PUBLIC, PUBLIC6, RESOLVER = "203.0.113.10", "2001:db8::10", "203.0.113.53"
SILENT6 = "2001:db8::99"
# The world serves these too. The last is what NAT64 makes of the first.
INTERNAL = "10.9.0.10 172.16.9.10 192.168.9.10 100.64.9.10 169.254.9.10 fd00:9::10 64:ff9b::a09:a"
API = "api.example.test"
HOSTS_FILE = f"127.0.0.1 localhost\n# {PUBLIC} hidden.example.test\n" + (
    f"{PUBLIC}\tfirst.example.test  Filed.Example.Test # a comment\r\n"
)


class Namespace:
    """A thread in a new network namespace. Sockets and processes that it makes are in there."""

    def __init__(self):
        self.thread = ThreadPoolExecutor(1)
        assert self.call(ctypes.CDLL(None).unshare, CLONE_NEWNET) == 0
        self.path = f"/proc/{os.getpid()}/task/{self.call(threading.get_native_id)}/ns/net"
        self.ip("link set lo up")

    def call(self, function, *args, **options):
        return self.thread.submit(function, *args, **options).result()

    def ip(self, *commands):
        script = "\n".join(commands)
        self.call(subprocess.run, ["ip", "-batch", "-"], input=script, text=True, check=True)

    def add_addresses(self, device, *addresses):
        self.ip(*(f"address add {a} dev {device} {'nodad' * (':' in a)}" for a in addresses))


class Lab:
    def __init__(self, folder, stack):
        self.folder, self.stack = folder, stack
        self.host, self.world = Namespace(), Namespace()
        stack.callback(self.host.thread.shutdown)
        stack.callback(self.world.thread.shutdown)
        self.join_namespaces()

        tls = mocks.make_certificates(folder)
        (folder / "hosts").write_text(HOSTS_FILE)
        (folder / "resolv.conf").write_text(f"nameserver {RESOLVER}\nsearch corp.test\n")
        self.web = self.serve(self.world, mocks.Server, 80, mocks.Web)
        self.secure_web = self.serve(self.world, mocks.Server, 443, mocks.Web, tls)
        self.echo = self.serve(self.world, mocks.Server, 7, mocks.Echo)
        self.own_web = self.serve(self.host, mocks.Server, 80, mocks.Web)
        self.resolver = self.serve(self.world, mocks.Resolver, RESOLVER)

    def join_namespaces(self):
        self.host.ip(f"link add wire type veth peer name wire netns {self.world.path}")
        self.world.add_addresses("wire", f"{PUBLIC}/24", f"{PUBLIC6}/64", RESOLVER)
        self.world.add_addresses("lo", *INTERNAL.split(), "64:ff9b::cb00:7101")
        self.world.ip("link set wire up")
        self.host.add_addresses("wire", "203.0.113.1/24", "203.0.113.2/24", "2001:db8::1/64")
        self.host.ip(
            "link set wire up",
            f"route add default via {PUBLIC}",
            f"route add ::/0 via {PUBLIC6}",
            "route add local 198.51.100.0/28 dev lo",
            f"neighbour add {SILENT6} lladdr 02:00:00:00:00:99 dev wire",
        )

    def serve(self, namespace, kind, *args):
        server = namespace.call(kind, *args)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        self.stack.callback(server.server_close)
        self.stack.callback(server.shutdown)
        return server

    def forget(self):
        for server in (self.web, self.secure_web, self.echo, self.own_web):
            server.reached.clear()
            server.requests.clear()
        self.resolver.questions.clear()
        self.resolver.names = {API: [PUBLIC]}

    def start_daemon(self):
        script = (
            'mount --bind "$0/hosts" /etc/hosts && mount --bind "$0/resolv.conf" /etc/resolv.conf'
            ' && mount --bind "$0/certs" /etc/ssl/certs && exec "$@"'
        )
        enter = ["nsenter", f"--net={self.host.path}", "unshare", "-m", "--propagation=private"]
        self.daemon = Daemon(wrapper=[*enter, "sh", "-c", script, self.folder])
        self.stack.callback(self.daemon.stop)

    def allow(self, hosts, more=""):
        """Gives root the tier. `allow_hosts` is line 4 of the drop-in, and `more` follows it."""
        policy = f"[user root]\ntiers += network\n[tier network]\nallow_hosts = {hosts}\n{more}"
        if policy != self.daemon.policy_file.read_text():
            self.daemon.reload(policy)

    def run(self, language, code, **fields):
        return self.daemon.run(language, code, tier="network", **fields)

    def shell(self, code, **fields):
        return self.run("shell", code, **fields)

    def talk(self, *requests):
        """Sends each on a connection of its own. The result's `answers` are all that came back."""
        result = self.run("python", TALK, stdin=json.dumps(requests))
        assert result.status == "ok", result
        return type(result)(result, answers=json.loads(result.stdout))

    def get(self, *hosts):
        return self.talk(*(f"GET http://{host}/ HTTP/1.1\r\n\r\n" for host in hosts))


TALK = """
import json, socket, sys
answers = []
for request in json.load(sys.stdin):
    with socket.create_connection(("127.0.0.1", 3128)) as proxy:
        proxy.sendall(request.encode("latin-1"))
        proxy.shutdown(socket.SHUT_WR)
        answers.append(proxy.makefile("rb").read().decode("latin-1"))
print(json.dumps(answers))
"""


def statuses(result):
    return [int(answer.split()[1]) for answer in result.answers]


def denied(result):
    return [(denial["kind"], denial["what"]) for denial in result.get("denials", [])]


@pytest.fixture(scope="module", name="shared_lab")
def shared_lab_fixture(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        made = Lab(tmp_path_factory.mktemp("network"), stack)
        made.start_daemon()
        yield made


@pytest.fixture(name="lab")
def lab_fixture(shared_lab):
    """The lab with empty records, and one host listed."""
    shared_lab.forget()
    shared_lab.allow(f"{API}:80 {API}:443 {API}:7")
    return shared_lab
