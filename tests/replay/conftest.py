import json
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from collector_process import BINARY, clean_environment


@pytest.fixture
def spanwarden(tmp_path):
    """Runs a command in the test's folder, and checks its exit status."""

    def run(*arguments, status=0, env=None):
        done = subprocess.run(
            [BINARY, *map(str, arguments)],
            cwd=tmp_path,
            env=env or clean_environment(),
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout) if "--json" in arguments else done.stdout + done.stderr

    return run


@pytest.fixture
def script():
    """The command that runs one of the agents here."""
    return lambda name: [sys.executable, str(Path(__file__).with_name(f"{name}.py"))]


class ScriptedModel(BaseHTTPRequestHandler):
    """Looks up the order that the task ends with, and then answers. It also takes webhooks.

    Told to guess, it gets the argument's name wrong.
    """

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path.startswith("/closed"):
            return self.send_error(401)
        message = {"role": "assistant", "content": "The refund is on its way."}
        if self.path == "/hook":
            self.server.hooks.append(body)
        else:
            self.server.calls += 1
            if (last := body["messages"][-1])["role"] == "user":
                name = "order" if "Guess" in body["messages"][0]["content"] else "order_id"
                arguments = json.dumps({name: int(last["content"].split()[-1])})
                function = {"name": "lookup_order", "arguments": arguments}
                call = {"id": "call_a", "type": "function", "function": function}
                message = {"role": "assistant", "tool_calls": [call]}
        usage = {"prompt_tokens": 100, "completion_tokens": 10}
        data = json.dumps({"choices": [{"message": message}], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), ScriptedModel) as server:
        server.calls, server.hooks = 0, []
        server.url = f"http://127.0.0.1:{server.server_port}"
        server.variables = {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_KEY": "none"}
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
