"""The servers that the network tests talk to. Each records what it was asked."""

import contextlib
import http.server
import io
import json
import socket
import socketserver
import ssl
import subprocess
import tarfile
import zipfile

import dnslib

WHEEL = "greeting-1.0-py3-none-any.whl"


def make_wheel():
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as wheel:
        wheel.writestr("greeting.py", "TEXT = 'hello from a wheel'\n")
        info = "greeting-1.0.dist-info"
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1.0\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    return data.getvalue()


def make_tarball():
    data = io.BytesIO()
    files = {
        "package.json": b'{"name": "greeting", "version": "1.0.0"}',
        "index.js": b"module.exports = 'hello from a tarball'",
    }
    with tarfile.open(fileobj=data, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def describe_tarball(host):
    release = {"name": "greeting", "version": "1.0.0"}
    release["dist"] = {"tarball": f"https://{host}/npm/greeting/-/greeting-1.0.0.tgz"}
    return {"name": "greeting", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": release}}


def make_certificates(folder):
    """Fills `folder`/certs as /etc/ssl/certs, and returns what serves api.example.test."""
    (folder / "certs").mkdir()
    authority = "certs/ca-certificates.crt"
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    for arguments in (
        f"{new} -subj /CN=authority -keyout ca.key -out {authority} -addext keyUsage=keyCertSign",
        f"{new} -subj /CN=server -keyout server.key -out server.crt -CA {authority} -CAkey ca.key"
        " -addext subjectAltName=DNS:api.example.test -addext basicConstraints=CA:FALSE",
        "rehash certs",
    ):
        subprocess.run(["openssl", *arguments.split()], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.crt", folder / "server.key")
    return context


class Server(socketserver.ThreadingTCPServer):
    """Listens on every address of the namespace in which it is made."""

    address_family = socket.AF_INET6
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, port, handler, tls=None):
        super().__init__(("::", port), handler)
        self.tls = tls
        self.reached = []  # for each connection, the address that it came to
        self.requests = []
        self.open = set()

    def process_request_thread(self, request, client_address):
        self.open.add(client_address)
        super().process_request_thread(request, client_address)
        self.open.remove(client_address)

    def finish_request(self, request, client_address):
        self.reached.append(request.getsockname()[0].removeprefix("::ffff:"))
        # Some tests have their connections cut.
        with contextlib.suppress(OSError):
            if self.tls:
                request = self.tls.wrap_socket(request, server_side=True)
            with request:
                super().finish_request(request, client_address)


class Web(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def reply(self, body, status=200, **fields):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **fields}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = b""
        while size := int(self.rfile.readline() or b"0", 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def do_GET(self):
        self.server.requests.append(self.path)
        match self.path.split("/")[1:]:
            case ["fields"]:
                self.reply(json.dumps(self.headers.items()).encode())
            case ["bytes", count]:
                self.reply(b"x" * int(count))
            case ["unframed", count]:
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + b"x" * int(count))
            case ["untidy"]:
                fields = {"X-Padded ": "1", "X-Hop": "2", "Connection": "x-hop, content-length"}
                self.reply(b"hello\n", **fields)
            case ["garbage"]:
                self.wfile.write(b"this is not HTTP\r\n\r\n")
            case ["stubborn"]:
                self.reply(b"still here\n", Connection="keep-alive")
            case ["redirect", host]:
                self.reply(b"", 302, Location=f"http://{host}/")
            case ["simple", "greeting", ""]:
                link = f'<!DOCTYPE html><a href="/{WHEEL}">{WHEEL}</a>'
                self.reply(link.encode(), **{"Content-Type": "text/html"})
            case [name] if name == WHEEL:
                self.reply(make_wheel())
            case ["npm", "greeting"]:
                self.reply(json.dumps(describe_tarball(self.headers["Host"])).encode())
            case ["npm", "greeting", "-", _]:
                self.reply(make_tarball())
            case _:
                self.reply(b"hello\n")

    def do_POST(self):
        self.server.requests.append(self.path)
        self.reply(self.read_body())


class Echo(socketserver.BaseRequestHandler):
    """Sends everything back, and a last word once the client has finished."""

    def handle(self):
        while data := self.request.recv(65536):
            self.request.sendall(data)
        self.request.sendall(b"bye")


class Resolver(socketserver.UDPServer):
    """`names` gives a name's addresses. None stands for never answering."""

    def __init__(self, address):
        super().__init__((address, 53), None)
        self.names = {}
        self.next_names = {}  # takes a name's place in `names` once its A record has been given
        self.questions = []

    def finish_request(self, request, client_address):
        query = dnslib.DNSRecord.parse(request[0])
        name, kind = str(query.q.qname).rstrip("."), dnslib.QTYPE[query.q.qtype]
        self.questions.append((name, kind))
        reply = query.reply()
        if name not in self.names:
            reply.header.rcode = dnslib.RCODE.NXDOMAIN
        elif self.names[name] is None:
            return
        for address in self.names.get(name, ()):
            if (":" in address) == (kind == "AAAA"):
                reply.add_answer(*dnslib.RR.fromZone(f"{name}. 0 {kind} {address}"))
        if kind == "A" and name in self.next_names:
            self.names[name] = self.next_names.pop(name)
        self.socket.sendto(reply.pack(), client_address)
