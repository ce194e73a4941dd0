"""The least that an MCP host does, with every message in view."""

import itertools
import json
import select
import subprocess

from harness import PATIENCE, SNIPCTL, Reply


class Host:
    def __init__(self, daemon, *args):
        self.process = subprocess.Popen(
            [SNIPCTL, "mcp", *map(str, args)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=daemon.env, bufsize=0,
        )  # fmt: skip
        self.ids = itertools.count()
        self.unread = b""
        self.notifications = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.stdin.close()
        self.process.stdout.close()
        assert self.process.wait(PATIENCE) == 0

    def write(self, data):
        self.process.stdin.write(data)

    def notify(self, method, **params):
        message = {"jsonrpc": "2.0", "method": method, "params": params}
        self.write(json.dumps(message).encode() + b"\n")

    def send(self, method, id=None, **params):
        id = next(self.ids) if id is None else id
        message = {"jsonrpc": "2.0", "id": id, "method": method, "params": params}
        self.write(json.dumps(message).encode() + b"\n")
        return id

    def receive(self):
        while b"\n" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "no answer"
            more = self.process.stdout.read(1 << 16)
            assert more, "the server closed its output"
            self.unread += more
        line, self.unread = self.unread.split(b"\n", 1)
        return Reply(json.loads(line))

    def read(self):
        """The next response. Notifications are set aside."""
        message = self.receive()
        if "method" not in message:
            return message
        self.notifications.append(message.method)
        return self.read()

    def ask(self, method, **params):
        id = self.send(method, **params)
        response = self.read()
        assert response.id == id
        return response

    def tools(self):
        return {tool["name"]: Reply(tool) for tool in self.ask("tools/list").result["tools"]}

    def use(self, tool, **arguments):
        """The tool's result, with its text as `text` and its structure as `data`."""
        result = self.ask("tools/call", name=tool, arguments=arguments).result
        return Reply(result, text=result["content"][0]["text"],
                     data=Reply(result.get("structuredContent", {})))  # fmt: skip

    def call(self, language, code, tool="repl", **arguments):
        return self.use(tool, language=language, code=code, **arguments)
