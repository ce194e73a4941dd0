"""
Runs `opencode run` against a model that makes the given tool calls, one after another, and prints
the last request that the model was sent. Start it in a network namespace of its own.

Arguments: the calls as JSON pairs of name and arguments, then OpenCode's command.
"""

import http.server
import json
import os
import subprocess
import sys
import threading

CALLS = json.loads(sys.argv[1])
requests = []


def next_turn(request):
    done = sum(message["role"] == "tool" for message in request["messages"])
    if "tools" not in request or done == len(CALLS):
        return {"content": "done"}, "stop"
    name, arguments = CALLS[done]
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"index": 0, "id": f"call{done}", "type": "function", "function": function}
    return {"tool_calls": [call]}, "tool_calls"


class Model(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "tools" in request:
            requests.append(request)
        delta, reason = next_turn(request)
        chunk = {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode())


subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Model)
threading.Thread(target=server.serve_forever, daemon=True).start()
provider = {
    "npm": "@ai-sdk/openai-compatible",
    "options": {"baseURL": f"http://127.0.0.1:{server.server_port}"},
    "models": {"model": {"modalities": {"input": ["text", "image"], "output": ["text"]}}},
}
config = {"provider": {"scripted": provider}, "model": "scripted/model", "snapshot": False}
subprocess.run(
    ["setpriv", "--pdeathsig", "KILL", *sys.argv[2:], "--title", "test", "go"],
    env={**os.environ, "OPENCODE_CONFIG_CONTENT": json.dumps(config)},
    stdin=subprocess.DEVNULL,
    stdout=sys.stderr,
    check=True,
)
print(json.dumps(requests[-1]))
