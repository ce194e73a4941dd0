"""
Runs an agent against a model that makes the given tool calls, one after another, and prints the
last request that the model was sent. Start it in a network namespace of its own.

It reads JSON from stdin: `calls`, as pairs of name and arguments, and the agent's `command`.
"""

import http.server
import json
import re
import subprocess
import sys
import threading

# Nothing else is in the namespace.
ADDRESS = ("127.0.0.1", 8000)


def chat_completions(request, number, call):
    delta, reason = {"content": "done"}, "stop"
    if call:
        function = {"name": call[0], "arguments": call[1]}
        made = {"index": 0, "id": f"call{number}", "type": "function", "function": function}
        delta, reason = {"tool_calls": [made]}, "tool_calls"
    return [{"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}]


def messages(request, number, call):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "done"}
    if call:
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": call[1]}
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "content": [],
               "model": request["model"], "usage": usage}  # fmt: skip
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(request, number, call):
    text = {"type": "output_text", "text": "done"}
    item = {"type": "message", "role": "assistant", "content": [text]}
    if call and call[0] == "exec":
        item = {"type": "custom_tool_call", "call_id": f"call{number}", "name": "exec",
                "input": json.loads(call[1])}  # fmt: skip
    elif call:
        namespace, _, name = call[0].rpartition("__")
        item = {"type": "function_call", "call_id": f"call{number}", "namespace": namespace,
                "name": name, "arguments": call[1]}  # fmt: skip
    return [
        {"type": "response.created", "response": {"id": f"resp{number}"}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": f"resp{number}"}},
    ]


APIS = {"completions": chat_completions, "messages": messages, "responses": responses}


class Model(http.server.BaseHTTPRequestHandler):
    calls, requests = [], []

    def next_call(self, request):
        """`<<PATTERN>>` in an argument stands for the last match in what the model has read."""
        self.requests.append(request)
        if len(self.requests) > len(self.calls):
            return None
        name, arguments = self.calls[len(self.requests) - 1]
        read = json.dumps(request.get("messages") or request["input"])
        recall = lambda match: ["", *re.findall(match[1], read)][-1]  # noqa: E731
        return name, re.sub("<<([^<>]+)>>", recall, json.dumps(arguments))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = APIS.get(self.path.split("?")[0].rpartition("/")[2])
        if not api:
            return self.send_error(404)
        offered = request.get("tools") or any("tools" in item for item in request.get("input", []))
        call = self.next_call(request) if offered else None
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in api(request, len(self.requests), call):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())


def main():
    script = json.load(sys.stdin)
    Model.calls = script["calls"]
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    server = http.server.ThreadingHTTPServer(ADDRESS, Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    command = ["setpriv", "--pdeathsig", "KILL", *script["command"]]
    subprocess.run(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, check=True)
    print(json.dumps(Model.requests[-1]))


if __name__ == "__main__":
    main()
