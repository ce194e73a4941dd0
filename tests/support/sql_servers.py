"""Throw-away PostgreSQL and PgBouncer servers, set up from the shipped recipes."""

import contextlib
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

from harness import PATIENCE, ROOT, wait_until

RECIPES = ROOT / "policy/recipes"
AS_POSTGRES = {"user": "postgres", "group": "postgres", "extra_groups": [], "cwd": "/"}
SOCKET = ".s.PGSQL.5432"


def recipe(name, replacements):
    text = (RECIPES / name).read_text()
    for old, new in replacements.items():
        text = text.replace(old, str(new))
    return text


def tool(name):
    found = Path("/usr/lib/postgresql").glob(f"*/bin/{name}")
    return max(found, key=lambda path: int(path.parts[-3]))


class Cluster(contextlib.ExitStack):
    """A server with the databases `sales` and `payroll`, and the recipes' roles."""

    def __init__(self):
        super().__init__()
        self.dir = Path(tempfile.mkdtemp(prefix="snipd-test-", dir="/var/tmp"))
        self.callback(shutil.rmtree, self.dir)
        shutil.chown(self.dir, "postgres", "postgres")
        self.port = 5432

    def reserve_port(self):
        """A socket that does not listen keeps others off its port, yet lets the server bind it."""
        holder = self.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        return holder.getsockname()[1]

    def run(self, *command, **options):
        done = subprocess.run(command, capture_output=True, text=True, **AS_POSTGRES, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def sql(self, text, database="sales"):
        """As the superuser."""
        address = ["-h", self.dir, "-p", str(self.port), "-d", database]
        return self.run(tool("psql"), "-XAtq", "-vON_ERROR_STOP=1", *address, input=text)

    def serve(self, command, stop, ready):
        log = self.dir / f"{Path(command[-1]).name}.log"
        with log.open("w") as output:
            process = subprocess.Popen(command, stdout=output, stderr=output, **AS_POSTGRES)
        self.callback(process.wait, PATIENCE)
        self.callback(process.send_signal, stop)
        wait_until(lambda: process.poll() is not None or ready in log.read_text(), ready)
        assert process.poll() is None, log.read_text()

    def start(self, hba, settings):
        data = self.dir / "data"
        self.run(tool("initdb"), "--no-sync", "-EUTF8", "--locale=C", data)
        (data / "pg_hba.conf").write_text(hba)
        settings = {"unix_socket_directories": self.dir, "port": self.port, **settings}
        options = [f"--{name}={value}" for name, value in settings.items()]
        command = [tool("postgres"), "--fsync=off", *options, "-D", data]
        self.serve(command, signal.SIGINT, "ready to accept connections")
        self.sql("CREATE DATABASE sales; CREATE DATABASE payroll;", "postgres")
        self.sql("CREATE ROLE clerk LOGIN; CREATE TABLE orders (id serial, item text);")
        self.sql("INSERT INTO orders (item) VALUES ('tea');")
        self.sql((RECIPES / "roles.sql").read_text())

    def start_local(self):
        """Returns the policy of the first recipe."""
        self.start(recipe("local/pg_hba.conf", {}), {"listen_addresses": ""})
        return recipe("local/50-sales.conf", {"/run/postgresql": self.dir})

    def start_behind_pgbouncer(self):
        """Returns the policy of the second recipe."""
        self.port = self.reserve_port()
        key, certificate = self.dir / "server.key", self.dir / "server-ca.crt"
        self.run(
            "openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=localhost",
            "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate,
        )  # fmt: skip
        tls = {"ssl": "on", "ssl_key_file": key, "ssl_cert_file": certificate}
        self.start(recipe("pgbouncer/pg_hba.conf", {}), {"listen_addresses": "127.0.0.1", **tls})
        here = {
            "/var/lib/snipd-pgbouncer": self.dir,
            "/etc/pgbouncer": self.dir,
            "host=db.example.com port=5432": f"host=127.0.0.1 port={self.port}",
        }
        self.passwords = {name: secrets.token_hex(16) for name in ("reader", "writer")}
        for name, password in self.passwords.items():
            self.sql(f"ALTER ROLE snip_{name} PASSWORD '{password}'")
            (self.dir / f"{name}.txt").write_text(f'"snip_{name}" "{password}"\n')
            settings = recipe("pgbouncer/reader.ini", {"reader": name, **here})
            (self.dir / f"{name}.ini").write_text(settings)
            self.run("mkdir", "-m", "0700", self.dir / name)
            command = ["/usr/sbin/pgbouncer", self.dir / f"{name}.ini"]
            self.serve(command, signal.SIGQUIT, "process up")
        return recipe("pgbouncer/50-sales.conf", here)
