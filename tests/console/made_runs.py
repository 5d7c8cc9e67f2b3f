"""Runs made to order, sent as OTLP/JSON."""

import json
import secrets
import time
import urllib.request
from typing import Any

from collector_process import Collector

STEP_NANOS = 10_000_000


def send_run(
    collector: Collector, agent: str, task: str, calls: list[tuple[str, Any, Any]], **labels: str
) -> str:
    """Sends a finished run of `calls`, each a tool, its arguments and its result. Gives its id.

    A result that is an exception fails its call.
    """
    trace_id = secrets.token_hex(16)
    start = time.time_ns() - (len(calls) + 2) * STEP_NANOS

    def span(number: int, length: int, attributes: dict[str, str]) -> dict[str, Any]:
        return {
            "traceId": trace_id,
            "spanId": f"{number + 1:016x}",
            "parentSpanId": f"{1:016x}" if number else "",
            "name": attributes["gen_ai.operation.name"],
            "startTimeUnixNano": start + number * STEP_NANOS,
            "endTimeUnixNano": start + (number + length) * STEP_NANOS,
            "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
        }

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
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]}).encode()
    headers = {"content-type": "application/json"}
    export = urllib.request.Request(f"{collector.otlp_http}/v1/traces", body, headers)
    urllib.request.urlopen(export, timeout=120).close()
    return trace_id


def send_long_run(collector: Collector, steps: int) -> str:
    tools = ["list_orders", "get_order", "get_customer", "search_docs", "get_parcel"]
    calls = [(tools[n % 5], {"id": n}, f"record {n} is in order") for n in range(steps)]
    return send_run(collector, "auditor", "Check every order", calls)
