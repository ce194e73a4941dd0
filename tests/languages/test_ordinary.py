"""Ordinary code works unchanged. The cases and their expected output are model-written."""

import json
import lzma
from pathlib import Path

import pytest
from bare import assert_as_bare

FOLDER = Path(__file__).parent / "cases"
LINES = (FOLDER / "ordinary.jsonl").read_bytes()
LINES += lzma.decompress((FOLDER / "ordinary-large.jsonl.xz").read_bytes())
CASES = [json.loads(line) for line in LINES.splitlines()]

SYSTEM_USES = {
    "python-pty": """
import os, pty, subprocess, termios
leader, follower = pty.openpty()
subprocess.run(["sh", "-c", "test -t 1 && echo terminal"], stdout=follower)
print(os.read(leader, 100), len(termios.tcgetattr(follower)), os.ttyname(follower)[:9])
pid, fd = pty.fork()
if pid == 0:
    os.write(os.open("/dev/tty", os.O_WRONLY), b"controlling")
    os._exit(0)
print(os.read(fd, 100), os.waitpid(pid, 0)[1])
""",
    "python-process-pools": """
import concurrent.futures as futures, multiprocessing as mp
def square(n):
    return n * n
if __name__ == "__main__":
    for method in "fork", "spawn", "forkserver":
        with futures.ProcessPoolExecutor(2, mp.get_context(method)) as pool:
            print(method, list(pool.map(square, range(4))))
    with mp.Manager() as manager:
        print(manager.list([1, 2]).pop())
""",
    "python-asyncio": """
import asyncio
async def serve(reader, writer):
    writer.write((await reader.readline()).upper())
    writer.close()
async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0)
    reader, writer = await asyncio.open_connection("localhost", server.sockets[0].getsockname()[1])
    writer.write(b"hello\\n")
    child = await asyncio.create_subprocess_shell("echo child", stdout=-1)
    print(await reader.read(), await child.communicate())
asyncio.run(main())
""",
    "python-linear-algebra": """
import numpy as np
a = np.random.default_rng(1).random((200, 200))
print(np.allclose(a @ np.linalg.inv(a), np.eye(200)), np.fft.fft([1, 0]).tolist())
""",
    "python-system-databases": """
import getpass, grp, mimetypes, os, platform, socket, ssl, uuid
print(bool(getpass.getuser()), bool(grp.getgrgid(os.getgid())), platform.system())
print(socket.gethostbyname("localhost"))
print(mimetypes.guess_type("a.png"), ssl.create_default_context().check_hostname)
print(uuid.uuid1().version, os.cpu_count() > 0, os.getloadavg()[0] >= 0)
""",
    "python-time-zone": """
import os, time
os.environ["TZ"] = "America/New_York"
time.tzset()
print(time.strftime("%F %R %Z", time.localtime(1e9)))
""",
    "python-descriptors": """
import os, select, signal, socket, tempfile
print(sorted(os.listdir("/proc/self/fd")), signal.getsignal(signal.SIGINT).__name__)
os.mkfifo("fifo")
with tempfile.TemporaryFile() as file, socket.socket(type=socket.SOCK_DGRAM) as udp:
    udp.bind(("127.0.0.1", 0))
    udp.sendto(b"x", udp.getsockname())
    print(len(select.select([udp], [], [])[0]), os.write(os.memfd_create("m"), b"abc"))
""",
    "javascript-files-and-crypto": """
const fs = require("fs"), zlib = require("zlib"), crypto = require("crypto");
const watcher = fs.watch(".", (_, name) => { watcher.close(); console.log(name); });
fs.promises.writeFile("a.gz", zlib.gzipSync(crypto.pbkdf2Sync("a", "b", 1, 8, "sha256")));
console.log(new Date(0).toLocaleString("en-US", { timeZone: "Asia/Tokyo", hour12: false }));
""",
    "javascript-readline": """
require("readline").createInterface({ input: process.stdin }).on("line", (l) => console.log(l));
""",
    "typescript-server-and-shell": """
const server = Bun.serve({ port: 0, hostname: "127.0.0.1", fetch: () => new Response("served") });
console.log(await (await fetch(server.url)).text(), await Bun.$`echo hi | tr a-z A-Z`.text());
await server.stop(true);
await Bun.write("a.txt", await Bun.stdin.text());
console.log(await Bun.file("a.txt").text(), Bun.spawnSync(["echo", "x"]).stdout.toString());
""",
    "ruby-processes-and-threads": """
require "open3"; require "timeout"; require "pty"; require "time"
Process.wait(fork { puts "child" })
puts Open3.capture2("sort", stdin_data: "b\\na\\n").first, Time.at(0).utc.iso8601
begin; Timeout.timeout(0.05) { sleep }; rescue Timeout::Error => e; puts e.message; end
PTY.spawn("echo pty") { |out, _, _| puts out.gets.chomp }
""",
    "shell-tools": """
mkdir d && echo text > d/f && tar czf d.tgz d && rm -r d && tar xzf d.tgz && find d -type f
cat <<< "$(TZ=Asia/Tokyo date -d @0 +%H)" | xargs -n1 echo
cp -a d e; flock e/f sha256sum e/f; mktemp -d > /dev/null && nice true && echo "$0" $#
sleep 9 & kill $!; wait $!; echo $?; trap 'echo leaving' EXIT; read -r line; echo "$line"
""",
    "lua-error": "print(arg[0], #arg)\nlocal function f() error('boom') end\nf()",
}


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_ordinary_code_gives_its_known_output(daemon, case):
    result = daemon.run(case["language"], case["code"], stdin=case.get("stdin"))

    assert (result.stdout, result.exit_code) == (case["stdout"], case["exit_code"]), result.stderr
    assert "denials" not in result


@pytest.mark.parametrize("name", SYSTEM_USES)
def test_ordinary_uses_of_the_system_work_as_outside(daemon, name):
    expected = assert_as_bare(daemon, name.split("-")[0], SYSTEM_USES[name], stdin="one\ntwo\n")

    assert expected["stdout"]
