"""What the HTTP gateway and the MCP server add to a Python one-liner on the socket."""

import contextlib
import json
import selectors
import time

import measure
from agents.gateway import TOKEN, Gateway
from agents.mcp_host import Host
from measure import IN_FLIGHT, Sandboxed, Snippet, elapsed_ms, percentile
from report import figures, target

SNIPPET = Snippet("python", "print(6 * 7)")
REQUEST = {"language": SNIPPET.language, "code": SNIPPET.code}
TURNS = 5


def runs_over_http(gateway, path, seconds):
    """On raw sockets, as http.client would take the processor from the runs that it measures."""
    body = json.dumps(REQUEST)
    head = f"POST {path} HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer {TOKEN}\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode()
    count, end = 0, time.perf_counter() + seconds
    with contextlib.ExitStack() as stack, selectors.DefaultSelector() as selector:
        for _ in range(IN_FLIGHT):
            client = stack.enter_context(gateway.dial())
            client.sendall(request)
            selector.register(client, selectors.EVENT_READ)
        while selector.get_map():
            for key, _ in selector.select():
                answer = b""
                while not answer.endswith(b"}\n"):
                    answer += (more := key.fileobj.recv(4096))
                    assert more, "the gateway closed the connection"
                reply = json.loads(answer.partition(b"\r\n\r\n")[2])
                assert reply.get("run_result", reply).get("stdout") == SNIPPET.stdout, reply
                if time.perf_counter() < end:
                    count += 1
                    key.fileobj.sendall(request)
                else:
                    selector.unregister(key.fileobj)
    return count


def gateway_rate(options):
    """In turns, so that all three meet the same noise."""
    counts = {"socket": 0, "/v1/exec": 0, "/run_code": 0}
    seconds = options.duration / TURNS
    with measure.private_daemon() as daemon, daemon.connect() as link, Gateway(daemon) as gateway:
        direct = Sandboxed(SNIPPET, link)
        direct.finish_times(seconds)
        for way in list(counts) * TURNS:
            measure.settle(link)
            if way == "socket":
                counts[way] += sum(end < seconds for end in direct.finish_times(seconds))
            else:
                counts[way] += runs_over_http(gateway, way, seconds)
    rates = {way: count / options.duration for way, count in counts.items()}
    yield figures(f"Python one-liners a second through snip-http, {IN_FLIGHT} in flight", rates)
    for path in ("/v1/exec", "/run_code"):
        yield target(f"gateway {path}: rate / socket", rates[path] / rates["socket"], at_least=0.8)


def mcp_latency(options):
    def over_mcp():
        result = host.ask("tools/call", name="repl", arguments=REQUEST).result
        assert result["structuredContent"].get("stdout") == SNIPPET.stdout, result

    with measure.private_daemon() as daemon, daemon.connect() as link, Host(daemon) as host:
        ways = {"socket": Sandboxed(SNIPPET, link).run, "MCP": over_mcp}
        samples = {way: [] for way in ways}
        for run in ways.values():
            run()
        for way in list(ways) * options.samples:
            measure.settle(link)
            samples[way].append(elapsed_ms(ways[way]))
    cells = {f"{way} p{p}": percentile(samples[way], p) for way in ways for p in (50, 99)}
    yield figures("A Python one-liner over MCP, in ms", {"Runs": options.samples, **cells})
    yield target("MCP: p50 / socket", cells["MCP p50"] / cells["socket p50"], 1.5)


ROWS = {"gateway": gateway_rate, "mcp": mcp_latency}
