"""What the tests of snipctl share: a pseudo-terminal, and a scripted stand-in for the daemon."""

import contextlib
import fcntl
import json
import os
import pty
import select
import socketserver
import subprocess
import termios
import threading

from harness import PATIENCE, SNIPCTL, Endpoint

TROUBLE = 125


def spawn(endpoint, *args, **options):
    """Starts the client with pipes of bytes."""
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    options = {"env": endpoint.env, **pipes, **options}
    return subprocess.Popen([SNIPCTL, *map(str, args)], **options)


class Terminal:
    """snipctl on a controlling terminal, which is also each stream that is not given."""

    def __init__(self, endpoint, *args, **streams):
        self.master, slave = pty.openpty()
        self.seen = b""
        self.process = spawn(
            endpoint,
            *args,
            **{"stdin": slave, "stdout": slave, "stderr": slave, **streams},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(slave, termios.TIOCSCTTY, 0),
        )
        os.close(slave)

    def read(self):
        assert select.select([self.master], [], [], PATIENCE)[0], self.seen
        try:
            data = os.read(self.master, 65536)
        except OSError:  # EIO: the other end has closed
            data = b""
        self.seen += data
        return data

    def answer(self, prompt, keys):
        while prompt.encode() not in self.seen:
            assert self.read(), self.seen
        os.write(self.master, keys.encode())

    def finish(self):
        """Returns the exit status. `text` is then what the terminal got, and `piped` stdout."""
        while self.read():
            pass
        os.close(self.master)
        self.piped, _ = self.process.communicate(timeout=PATIENCE)
        self.text = self.seen.decode().replace("\r\n", "\n")
        return self.process.returncode


@contextlib.contextmanager
def scripted(folder, respond):
    """Serves the replies of `respond(request)`, for what a sound daemon will not do on demand."""
    endpoint = Endpoint(folder / "scripted.sock")

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            with contextlib.suppress(ConnectionError):
                for line in self.rfile:
                    for reply in respond(json.loads(line)):
                        self.wfile.write(json.dumps(reply).encode() + b"\n")

    with socketserver.ThreadingUnixStreamServer(str(endpoint.socket), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield endpoint
        finally:
            server.shutdown()


def result(**fields):
    return {"status": "ok", "exit_code": 0, "stdout": "", "stderr": "", **fields}
