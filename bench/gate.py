#!/usr/bin/env python3
"""Measures the gate's latency on a running collector, idle and under ingest load.

Questions alternate with GET /healthz, each on a connection that stays open, so the second figure
shows what the machine and this client cost by themselves. No call is held, and none is run. The
collector keeps the runs and decisions of the agent `gate-bench`, so use a scratch data folder.
"""

import argparse
import http.client
import json
import math
import multiprocessing
import os
import sys
import time
import uuid
from multiprocessing.sharedctypes import Synchronized
from typing import Any
from urllib.parse import urlsplit

AGENT = "gate-bench"
CALLS_A_RUN = 50
WARM_UP = 200
SOURCE = "".join(f"def step_{n}(value):\n    return value + {n}\n\n" for n in range(20))


class Connection:
    def __init__(self, url: str) -> None:
        parts = urlsplit(url)
        secure = parts.scheme == "https"
        kind = http.client.HTTPSConnection if secure else http.client.HTTPConnection
        self._connection = kind(parts.netloc, timeout=30)
        self._headers = {"Content-Type": "application/json"}
        if token := os.environ.get("SPANWARDEN_TOKEN"):
            self._headers["Authorization"] = f"Bearer {token}"

    def send(self, path: str, body: bytes | None = None) -> tuple[int, bytes, float]:
        """The status, the reply, and the milliseconds that it took."""
        began = time.perf_counter()
        self._connection.request("POST" if body else "GET", path, body, self._headers)
        response = self._connection.getresponse()
        reply = response.read()
        return response.status, reply, (time.perf_counter() - began) * 1e3


def call(number: int) -> tuple[str, dict[str, str]]:
    """A coding agent's usual calls, no two alike."""
    path = f"src/module_{number}.py"
    calls = [
        ("read_file", {"path": path}),
        ("bash", {"command": f"cd app && grep -rn 'step_{number}' src | head -20"}),
        ("edit_file", {"path": path, "old_text": SOURCE, "new_text": f"{SOURCE}x = {number}\n"}),
        ("bash", {"command": f"python -m pytest tests/test_{number}.py -q 2>&1 | tail -5"}),
        ("run_sql", {"sql": f"SELECT name FROM users WHERE id = {number}"}),
    ]
    return calls[number % len(calls)]


def export(trace_id: str, numbers: range, *, whole: bool) -> bytes:
    """OTLP/JSON with a span for each call, and the root if the run is `whole`."""
    now, root_id = time.time_ns(), "f" * 16

    def span(span_id: str, parent: str, start: int, attributes: dict[str, str]) -> dict[str, Any]:
        return {
            "traceId": trace_id,
            "spanId": span_id,
            "parentSpanId": parent,
            "name": attributes["gen_ai.operation.name"],
            "startTimeUnixNano": start,
            "endTimeUnixNano": now,
            "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
        }

    spans = []
    for number in numbers:
        tool, arguments = call(number)
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": tool,
            "gen_ai.tool.call.id": str(number),
            "gen_ai.tool.call.arguments": json.dumps(arguments),
            "gen_ai.tool.call.result": f"# {number}\n{SOURCE}",
        }
        spans.append(span(f"{number + 1:016x}", root_id, now - numbers.stop + number, attributes))
    if whole:
        root = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": AGENT}
        spans.append(span(root_id, "", now - len(numbers), root))
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": AGENT}}]}
    body = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": spans}]}]}
    return json.dumps(body).encode()


def load(otlp: str, rate: int, seconds: float, sent: "Synchronized[int]") -> None:
    """Sends whole runs at `rate` spans a second, or as near to it as the collector allows."""
    connection, began, marker = Connection(otlp), time.monotonic(), "0" * 31 + "1"
    template = export(marker, range(99), whole=True)
    while time.monotonic() - began < seconds:
        body = template.replace(marker.encode(), uuid.uuid4().hex.encode())
        if connection.send("/v1/traces", body)[0] == 200:
            sent.value += 100
        else:
            time.sleep(0.1)
        time.sleep(max(0.0, began + sent.value / rate - time.monotonic()))


def measure(options: argparse.Namespace, count: int, *, spans: bool) -> dict[str, list[float]]:
    api, otlp = Connection(options.api), Connection(options.otlp)
    times: dict[str, list[float]] = {"gate": [], "healthz": []}
    deadline, run_id = time.monotonic() + options.seconds, ""
    for number in range(count):
        if time.monotonic() > deadline:
            break
        if number % CALLS_A_RUN == 0:
            run_id = uuid.uuid4().hex
        tool, arguments = call(number)
        question = {"run_id": run_id, "agent": AGENT, "tool": tool, "arguments": arguments}
        body = json.dumps({**question, "call_id": str(number)}).encode()
        status, reply, took = api.send("/api/v1/gate", body)
        if status != 200 or json.loads(reply)["decision"] != "allow":
            sys.exit(f"the gate answered {status}: {reply.decode()}")
        times["gate"].append(took)
        if spans and number % 10 == 9:
            otlp.send("/v1/traces", export(run_id, range(number - 9, number + 1), whole=False))
        time.sleep(options.pause / 1e3)
        times["healthz"].append(api.send("/healthz")[2])
        time.sleep(options.pause / 1e3)
    return times


def report(phase: str, times: dict[str, list[float]]) -> None:
    for route, taken in times.items():
        taken.sort()
        ranks = (math.ceil(share * len(taken)) - 1 for share in (0.5, 0.9, 0.99, 1.0))
        figures = "".join(f"{taken[rank]:9.2f}" for rank in ranks)
        print(f"{phase:8}{route:9}{len(taken):7}{figures}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--api", required=True, help="the collector's API, as a URL")
    parser.add_argument("--otlp", required=True, help="its OTLP/HTTP address, as a URL")
    parser.add_argument("--count", type=int, default=5000, help="the most questions in a phase")
    parser.add_argument("--seconds", type=float, default=30, help="the longest that a phase takes")
    parser.add_argument("--rate", type=int, default=5000, help="spans a second of ingest load")
    parser.add_argument("--pause", type=float, default=1, help="milliseconds between requests")
    options = parser.parse_args()
    if min(options.count, options.seconds, options.rate) <= 0 or options.pause < 0:
        parser.error("--count, --seconds and --rate must be above 0, and --pause 0 or more")

    measure(options, WARM_UP, spans=False)
    print(f"{'':17}{'count':>7}{'p50 ms':>9}{'p90 ms':>9}{'p99 ms':>9}{'max ms':>9}")
    report("idle", measure(options, options.count, spans=False))

    sent = multiprocessing.Value("q", 0)
    arguments = (options.otlp, options.rate, options.seconds, sent)
    sender = multiprocessing.Process(target=load, args=arguments, daemon=True)
    began = time.monotonic()
    sender.start()
    report("loaded", measure(options, options.count, spans=True))
    sender.terminate()
    if sent.value == 0:
        sys.exit("the collector took no spans, so that was no load")
    print(f"The load was {sent.value / (time.monotonic() - began):.0f} spans a second.")


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(f"cannot reach the collector: {error}")
