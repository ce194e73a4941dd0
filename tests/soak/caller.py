"""One connection of the soak, which accounts for every line that it sends and reads."""

import asyncio
import collections
import hashlib
import json
import os
import socket

from harness import PATIENCE


class Anomaly(Exception):
    pass


class Tally:
    """What all the callers have sent and heard."""

    def __init__(self):
        self.sent = 0
        self.outcomes = {}  # from the hash of a request's code to its status; None if unanswered
        self.answered = collections.Counter()  # by status
        # Compiling and cases leave several records. By the hash of the code: how many there may be,
        # and how many there must be.
        self.most_records = collections.Counter()
        self.least_records = collections.Counter()


def digest_of(code):
    return hashlib.sha256(code.encode()).hexdigest()


def connect_as(path, uid):
    """The kernel reports the effective ids, which spares a process for each connection."""
    link = socket.socket(socket.AF_UNIX)
    os.setegid(uid)
    os.seteuid(uid)
    try:
        link.connect(str(path))
    finally:
        os.seteuid(0)
        os.setegid(0)
    link.setblocking(False)
    return link


class Run:
    """A request. Its marker is its id, and stands for MARK in its code and fields."""

    def __init__(self, marker, language, code):
        self.marker, self.language = marker, language
        self.code = code.replace("MARK", marker)
        self.digest = digest_of(self.code)
        self.events = []
        self.reply = None

    @property
    def stdout(self):
        return "".join(self.events) + self.reply.get("stdout", "")

    def require(self, holds):
        if not holds:
            raise Anomaly(f"{self.language} {self.code!r} got {str(self.reply)[:600]}")


class Caller:
    """It reads only when it is asked to, so it can also be one that does not."""

    def __init__(self, path, uid, tally):
        self.path, self.uid, self.tally = path, uid, tally
        self.link = None
        self.reconnect()

    def reconnect(self):
        """Vanishes, and comes back as a new connection."""
        if self.link:
            self.link.close()
        self.link = connect_as(self.path, self.uid)
        self.unread = b""
        self.in_flight = {}

    async def write(self, data):
        await asyncio.get_running_loop().sock_sendall(self.link, data)

    async def tell(self, **request):
        await self.write(json.dumps(request).encode() + b"\n")

    async def send(self, language, code, **fields):
        self.tally.sent += 1
        run = Run(f"mark-{self.uid}-{self.tally.sent}-", language, code)
        self.in_flight[run.marker] = run
        fields = json.loads(json.dumps(fields).replace("MARK", run.marker))
        if language == "c" or "cases" in fields:
            codes = run.code, *([fields["checker"]["code"]] if "checker" in fields else [])
            for code in codes:
                self.tally.most_records[digest_of(code)] += 1 + len(fields.get("cases", [{}]))
        else:
            self.tally.outcomes[run.digest] = None
        await self.tell(id=run.marker, language=language, code=run.code, **fields)
        return run

    async def read_line(self):
        """Empty at end-of-file."""
        parts = [self.unread]
        try:
            async with asyncio.timeout(PATIENCE * 5):
                while b"\n" not in parts[-1]:
                    parts.append(await asyncio.get_running_loop().sock_recv(self.link, 1 << 16))
                    if not parts[-1]:
                        break
        except TimeoutError:
            raise Anomaly(f"no reply to {list(self.in_flight)}") from None
        line, _, self.unread = b"".join(parts).partition(b"\n")
        return line

    async def hear(self):
        """Takes one event or reply, which must belong to a run in flight and to no other."""
        line = await self.read_line()
        if not line:
            raise Anomaly(f"the daemon hung up on {list(self.in_flight)}")
        reply = json.loads(line)
        run = self.in_flight.get(reply.get("id"))
        if not run:
            raise Anomaly(f"a reply to nothing in flight: {line[:600]}")
        if line.count(b"mark-") != line.count(run.marker.encode()):
            raise Anomaly(f"another's marker: {line[:600]}")
        if "event" in reply:
            run.events.append(reply["data"] if reply["event"] == "stdout" else "")
            return
        del self.in_flight[run.marker]
        run.reply = reply
        run.status = reply.get("status") or reply["error"]["code"]
        if run.digest in self.tally.outcomes:
            self.tally.outcomes[run.digest] = run.status
        elif run.status in ("ok", "error"):
            ran = ["status" in case for case in reply.get("cases", [reply])]
            self.tally.least_records[run.digest] += sum(ran)
        self.tally.answered[run.status] += 1

    async def started(self, run):
        """Waits for a streamed run's first output."""
        while not run.events and not run.reply:
            await self.hear()
        run.require(run.events)

    async def expect(self, run, *statuses, stdout="MARK\n"):
        """A run that was stopped may have printed only the start of `stdout`."""
        while not run.reply:
            await self.hear()
        wanted = stdout.replace("MARK", run.marker)
        whole = run.status in ("ok", "error", "signal")
        run.require(run.status in statuses)
        run.require(run.stdout == wanted if whole else wanted.startswith(run.stdout))
        return run

    async def run(self, language, code, status="ok", stdout="MARK\n", **fields):
        return await self.expect(await self.send(language, code, **fields), status, stdout=stdout)

    async def ask(self, **request):
        """For a request that is no run, while none is in flight."""
        await self.tell(id="ask", **request)
        reply = json.loads(await self.read_line() or "{}")
        if reply.get("id") != "ask" or "error" in reply:
            raise Anomaly(f"{request} got {str(reply)[:600]}")
        return reply

    async def leave(self):
        """Whatever still comes is a reply too many."""
        self.link.shutdown(socket.SHUT_WR)
        with self.link:
            if line := await self.read_line():
                raise Anomaly(f"a reply to nothing in flight: {line[:600]}")
