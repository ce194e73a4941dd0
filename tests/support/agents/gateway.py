"""Starts real gateways, and talks HTTP to them."""

import contextlib
import http.client
import json
import re
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import BUILD, PATIENCE, ROOT, Reply, wait_until

SNIP_HTTP = str(BUILD / "snip-http")
TOKEN = "0123456789abcdef-a/token+for=tests"
BEARER = {"Authorization": f"Bearer {TOKEN}"}


class Server:
    """Something on loopback that answers the gateway's routes."""

    def __init__(self, port):
        self.port = port

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE * 2)

    def dial(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=PATIENCE)

    def request(self, method, path, body=None, headers=BEARER):
        with contextlib.closing(self.connect()) as connection:
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def get(self, path, headers=BEARER):
        return self.request("GET", path, headers=headers)

    def post(self, path, body, headers=BEARER):
        """`body` is sent as JSON, unless it is bytes."""
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        status, answer = self.request("POST", path, data, headers)
        return status, Reply(json.loads(answer))

    def exec(self, language, code, **fields):
        return self.post("/v1/exec", {"language": language, "code": code, **fields})

    def run_code(self, language, code, **fields):
        return self.post("/run_code", {"language": language, "code": code, **fields})


class Gateway(Server):
    """`tokens` is the token file's content, or None for --no-auth."""

    def __init__(self, daemon, *args, tokens=TOKEN.encode(), **options):
        self.dir = tempfile.TemporaryDirectory(prefix="snipd-test-")
        self.log_file, token_file = Path(self.dir.name, "log"), Path(self.dir.name, "tokens")
        token_file.write_bytes(tokens or b"")
        token_file.parent.chmod(0o755)
        access = ["--no-auth"] if tokens is None else ["--token-file", token_file]
        with self.log_file.open("wb") as log:
            command = [SNIP_HTTP, "--listen", "127.0.0.1:0", *access, *args]
            self.process = subprocess.Popen(command, env=daemon.env, stderr=log, **options)
        super().__init__(int(wait_until(self.announced, "the gateway to listen")[1]))

    def announced(self):
        assert self.process.poll() is None, self.log()
        return re.search(r"listening on 127.0.0.1:(\d+)\n", self.log())

    def log(self):
        return self.log_file.read_text()

    def gauge(self, name):
        text = self.get("/metrics")[1].decode()
        return int(re.search(rf"^snip_http_{name} (\d+)$", text, re.MULTILINE)[1])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        try:
            status, log = self.process.wait(PATIENCE * 2), self.log()
        finally:
            self.process.kill()
        self.dir.cleanup()
        assert status == 0, log


@contextlib.contextmanager
def haproxy(folder, ports, more=""):
    """Real HAProxy with the shipped configuration, before these ports. Gives it and its log."""
    config, log = folder / "haproxy.cfg", folder / "haproxy.log"
    shipped = (ROOT / "client/http/haproxy.cfg").read_text().partition("    server ")[0]
    servers = "".join(f"    server gateway{n} 127.0.0.1:{port}\n" for n, port in enumerate(ports))
    with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener, log.open("wb") as errors:
        shipped = shipped.replace("127.0.0.1:8000", f"fd@{listener.fileno()}")
        config.write_text(shipped + more + servers)
        command = ["/usr/sbin/haproxy", "-db", "-f", config]
        with subprocess.Popen(command, pass_fds=[listener.fileno()], stderr=errors) as process:
            try:
                yield Server(listener.getsockname()[1]), log
            finally:
                process.terminate()
