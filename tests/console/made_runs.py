"""Runs made to order, sent as OTLP/JSON."""

import json
import random
import secrets
import time
import urllib.request
from typing import Any

from collector_process import Collector

STEP_NANOS = 10_000_000


class Trace:
    """A trace that began `ticks` steps ago. Span 0 is its root."""

    def __init__(self, ticks: int) -> None:
        self.id = secrets.token_hex(16)
        self.start = time.time_ns() - ticks * STEP_NANOS

    def span(
        self,
        number: int,
        length: int,
        attributes: dict[str, str],
        at: int | None = None,
        parent: int = 0,
    ) -> dict[str, Any]:
        """It starts at the tick of its number, unless `at` says otherwise."""
        start = self.start + (number if at is None else at) * STEP_NANOS
        return {
            "traceId": self.id,
            "spanId": f"{number + 1:016x}",
            "parentSpanId": f"{parent + 1:016x}" if number else "",
            "name": attributes["gen_ai.operation.name"],
            "startTimeUnixNano": start,
            "endTimeUnixNano": start + length * STEP_NANOS,
            "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
        }


def export(collector: Collector, spans: list[dict[str, Any]]) -> None:
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()
    headers = {"content-type": "application/json"}
    if collector.token:
        headers["authorization"] = f"Bearer {collector.token}"
    request = urllib.request.Request(f"{collector.otlp_http}/v1/traces", body, headers)
    urllib.request.urlopen(request, timeout=120).close()


def send_run(
    collector: Collector, agent: str, task: str, calls: list[tuple[str, Any, Any]], **labels: str
) -> str:
    """Sends a finished run of `calls`, each a tool, its arguments and its result. Gives its id.

    A result that is an exception fails its call.
    """
    spans = spans_of_run(agent, task, calls, labels)
    export(collector, spans)
    return str(spans[0]["traceId"])


def spans_of_run(
    agent: str, task: str, calls: list[tuple[str, Any, Any]], labels: dict[str, str]
) -> list[dict[str, Any]]:
    """The root comes first, and has the labels."""
    span = Trace(len(calls) + 2).span
    request = [{"role": "user", "parts": [{"type": "text", "content": task}]}]
    root = {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": agent,
        "gen_ai.input.messages": json.dumps(request),
    }
    spans = [span(0, len(calls) + 1, root | labels)]
    for number, (tool, arguments, result) in enumerate(calls, 1):
        call = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
        if isinstance(result, Exception):
            failure = {"status": {"code": 2, "message": str(result)}}
            spans.append(span(number, 1, call) | failure)
            continue
        if arguments is not None:
            call["gen_ai.tool.call.arguments"] = json.dumps(arguments)
            call["gen_ai.tool.call.result"] = result
        spans.append(span(number, 1, call))
    return spans


def send_long_run(collector: Collector, steps: int) -> str:
    tools = ["list_orders", "get_order", "get_customer", "search_docs", "get_parcel"]
    calls = [(tools[n % 5], {"id": n}, f"record {n} is in order") for n in range(steps)]
    return send_run(collector, "auditor", "Check every order", calls)


def send_long_prompt(collector: Collector, tokens: int, calls: int) -> tuple[str, str]:
    """Sends a run whose history grows to `tokens`, at four bytes each, over `calls` model calls.

    Gives the ids of the run and of its last call.
    """
    dice = random.Random(1)
    vocabulary = ["".join(dice.choices("etaoinshrdlu", k=7)) for _ in range(5000)]
    trace = Trace(calls + 2)
    history: list[dict[str, Any]] = []
    for number in range(1, calls + 1):
        page = f"Page {number}: " + " ".join(dice.choices(vocabulary, k=tokens // calls // 2))
        history.append({"role": "user", "parts": [{"type": "text", "content": page}]})
        reply = {"role": "assistant", "parts": [{"type": "text", "content": f"Read {number}."}]}
        call = {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "gpt-4.1",
            "gen_ai.input.messages": json.dumps(history),
            "gen_ai.output.messages": json.dumps([reply]),
        }
        export(collector, [trace.span(number, 1, call)])
        history.append(reply)
    root = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "reader"}
    export(collector, [trace.span(0, calls + 1, root)])
    return trace.id, f"{calls + 1:016x}"
