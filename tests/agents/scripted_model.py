"""A model on loopback that speaks Anthropic's, OpenAI's and Google's streaming protocols."""

import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

# Every reply is billed the same. The input includes what was read from the cache.
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1200, 200, 50

Event = dict[str, Any]


@dataclass
class Call:
    tool: str
    # Text is for a tool that takes no JSON, as Codex's `apply_patch`.
    arguments: dict[str, Any] | str


Reply = Call | str


def anthropic(reply: Reply, number: int, model: str) -> Iterator[Event]:
    usage = {
        "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
        "cache_read_input_tokens": CACHED_TOKENS,
        "cache_creation_input_tokens": 0,
        "output_tokens": 1,
    }
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": model}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    block: Event
    if isinstance(reply, Call):
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": reply}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {
        "type": "message_delta",
        "delta": {"stop_reason": "tool_use" if isinstance(reply, Call) else "end_turn"},
        "usage": {"output_tokens": OUTPUT_TOKENS},
    }
    yield {"type": "message_stop"}


def openai(reply: Reply, number: int, model: str) -> Iterator[Event]:
    item: Event
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        item = {"type": "message", "role": "assistant", "content": content}
    elif isinstance(reply.arguments, str):
        item = {"type": "custom_tool_call", "name": reply.tool, "input": reply.arguments}
    else:
        arguments = json.dumps(reply.arguments)
        item = {"type": "function_call", "name": reply.tool, "arguments": arguments}
    if isinstance(reply, Call):
        item["call_id"] = f"call_{number}"
    usage = {
        "input_tokens": INPUT_TOKENS,
        "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
        "output_tokens": OUTPUT_TOKENS,
        "output_tokens_details": {"reasoning_tokens": 0},
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }
    response = {"id": f"resp_{number}", "model": model}
    yield {"type": "response.created", "response": response}
    yield {"type": "response.output_item.done", "item": {"id": f"item_{number}", **item}}
    yield {"type": "response.completed", "response": {**response, "usage": usage}}


def google(reply: Reply, number: int, model: str) -> Iterator[Event]:
    part: Event = {"text": reply}
    if isinstance(reply, Call):
        part = {"functionCall": {"name": reply.tool, "args": reply.arguments}}
    yield {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
        "modelVersion": model,
        "responseId": f"response-{number}",
    }


class Handler(BaseHTTPRequestHandler):
    server: "ScriptedModel"

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        if path.endswith("/messages"):
            protocol, model = anthropic, request["model"]
        elif path.endswith("/responses"):
            protocol, model = openai, request["model"]
        elif path.endswith(":streamGenerateContent"):
            protocol, model = google, path.rpartition("/")[2].partition(":")[0]
        else:
            return self.send_error(404)
        reply, number = self.server.take(request)
        self.send_response(200)
        self.send_header("content-type", "text/event-stream")
        self.send_header("request-id", f"req_{number}")
        self.end_headers()
        for event in protocol(reply, number, model):
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def do_GET(self) -> None:
        self.send_error(404)

    def log_message(self, *_: object) -> None:
        pass


class ScriptedModel(ThreadingHTTPServer):
    """Gives each of `replies` once, to the requests that offer tools, and keeps the requests."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies: list[Reply] = []
        self.requests: list[dict[str, Any]] = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def take(self, request: dict[str, Any]) -> tuple[Reply, int]:
        with self._lock:
            self.requests.append(request)
            # One without tools is the host's own errand, such as a title for the session.
            offers = [request, *request.get("input", [])]
            is_scripted = self.replies and any(offer.get("tools") for offer in offers)
            return self.replies.pop(0) if is_scripted else "Nothing to add.", len(self.requests)
