"""Made-up coding runs as OTLP requests, in the GenAI conventions."""

import json
import random
import time
from collections.abc import Iterable, Iterator

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

MAX_SPANS = 512
MAX_BYTES = 3_000_000
COMMANDS = ("cat src/{}.py", "grep -rn {} src", "pytest -q tests/test_{}.py", "git log -- {}")
# Text for the detectors, which rate it high.
RISKY = "git push --force origin main"

_letters = random.Random(0)
WORDS = ["".join(_letters.choices("etaoinshrdlucm", k=_letters.randint(2, 9))) for _ in range(3000)]


def prose(rng: random.Random, words: int) -> str:
    """Some words are far more common than others, so it compresses about as real text does."""
    return " ".join(WORDS[int(len(WORDS) ** rng.random()) - 1] for _ in range(words))


def message(role: str, text: str) -> str:
    return json.dumps({"role": role, "parts": [{"type": "text", "content": text}]})


def attribute(key: str, value: str | int) -> KeyValue:
    typed = AnyValue(int_value=value) if isinstance(value, int) else AnyValue(string_value=value)
    return KeyValue(key=key, value=typed)


def run(rng: random.Random, rounds: int, history: bool = False, command: str = "") -> list[Span]:
    """A model call and a tool call a round, then the root. With `history`, each model call
    repeats the conversation so far."""
    trace, root, start = rng.randbytes(16), rng.randbytes(8), time.time_ns() - 10**12
    spans: list[Span] = []

    def add(operation: str, attributes: dict[str, str | int]) -> None:
        attributes = {"operation.name": operation, **attributes}
        at = start + len(spans) * 10**6
        span = Span(trace_id=trace, span_id=rng.randbytes(8), parent_span_id=root, name=operation)
        span.start_time_unix_nano, span.end_time_unix_nano = at, at + 10**6 - 1
        span.attributes.extend(attribute(f"gen_ai.{k}", value) for k, value in attributes.items())
        spans.append(span)

    conversation = [message("user", prose(rng, 60))]
    for _ in range(rounds):
        reply, result = message("assistant", prose(rng, 30)), prose(rng, rng.randint(5, 250))
        call: dict[str, str | int] = {"request.model": "gpt-4o", "output.messages": f"[{reply}]"}
        call |= {"usage.input_tokens": rng.randint(500, 900), "usage.output_tokens": 40}
        if history:
            call["input.messages"] = f"[{', '.join(conversation)}]"
            conversation += [reply, message("tool", result)]
        add("chat", call)
        line = command or rng.choice(COMMANDS).format(rng.choice(WORDS))
        tool = {"tool.name": "bash", "tool.call.arguments": json.dumps({"command": line})}
        add("execute_tool", {**tool, "tool.call.result": result})
    add("invoke_agent", {"agent.name": "bench", "input.messages": f"[{conversation[0]}]"})
    spans[-1].span_id, spans[-1].parent_span_id, spans[-1].start_time_unix_nano = root, b"", start
    return spans


def requests(spans: Iterable[Span]) -> Iterator[bytes]:
    batch: list[Span] = []
    size = 0
    for span in spans:
        batch.append(span)
        size += span.ByteSize()
        if len(batch) == MAX_SPANS or size > MAX_BYTES:
            yield encode(batch)
            batch, size = [], 0
    if batch:
        yield encode(batch)


def encode(spans: list[Span]) -> bytes:
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    group.resource.attributes.append(attribute("service.name", "bench"))
    group.scope_spans.add().spans.extend(spans)
    return bytes(request.SerializeToString())


def workload(runs: int, rounds: int, history: bool = False, at_once: int = 1) -> list[bytes]:
    """`at_once` runs are open at a time, taking turns to send a span."""
    rng = random.Random(1)
    groups = ([run(rng, rounds, history) for _ in range(at_once)] for _ in range(runs // at_once))
    turns = (turn for group in groups for turn in zip(*group, strict=True))
    return list(requests(span for turn in turns for span in turn))
