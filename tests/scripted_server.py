"""Stands in for a model or the API, with answers and faults that real ones give only rarely."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ALLOW = {"decision": "allow", "hint": "", "messages": [], "stop": False}
HOLD = {**ALLOW, "decision": "hold", "hold_id": "h1"}
DENY = {**ALLOW, "decision": "deny", "hint": "Not on main."}
HANG_UP = object()


def completion(model, tokens, *, text=None, calls=()):
    prompt, cached, output, reasoning = tokens
    asked = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for id, name, given in calls
    ]
    message = {"role": "assistant", "content": text, "tool_calls": asked or None}
    reason = "tool_calls" if calls else "stop"
    return {
        "id": f"chatcmpl-{prompt}",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        "usage": {
            "prompt_tokens": prompt,
            "completion_tokens": output,
            "total_tokens": prompt + output,
            "prompt_tokens_details": {"cached_tokens": cached},
            "completion_tokens_details": {"reasoning_tokens": reasoning},
        },
    }


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, answer = 200, b""
        if self.path.startswith("/v1/"):
            self.server.exports.append((self.path, self.headers, body))
        elif self.path == "/api/v1/gate/results":
            self.server.results.append(json.loads(body))
            status, answer = self.server.result_status, b"{}"
        else:
            self.server.requests.append((self.path, self.headers, json.loads(body or "null")))
            answer = self.server.answers.pop(0) if self.server.answers else ALLOW
            answer = answer() if callable(answer) else answer
            if answer is HANG_UP:
                return
            status, answer = answer if isinstance(answer, tuple) else (200, answer)
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


class ScriptedServer(ThreadingHTTPServer):
    """Gives each of `answers` once (a body, `(status, body)` or a function), and then allows."""

    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        self.url = f"http://{host}:{self.server_port}"
        self.answers, self.requests, self.exports = [], [], []
        self.results, self.result_status = [], 200
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def questions(self):
        return [body for path, _, body in self.requests if path == "/api/v1/gate"]
