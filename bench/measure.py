"""Sends a workload to one contender, and measures what that took."""

import http.client
import random
import statistics
import time
import urllib.request
from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import traffic
from contenders import Contender
from workload import Request

SENDERS = 4
RETRIES = 1000

Figures = dict[str, float]


def print_table(columns: dict[str, Figures], *, ratios: bool = True) -> None:
    """Each figure, and after the first column how many times that the first is."""
    first, *_ = columns.values()
    print("\n| | " + " | ".join(columns) + " |\n|" + " --- |" * (len(columns) + 1))
    for name, ours in first.items():

        def cell(figures: Figures, name: str = name, ours: float = ours) -> str:
            if name not in figures:
                return ""
            text = f"{figures[name]:,.{0 if figures[name] >= 100 else 1}f}"
            if figures is first or not ratios:
                return text
            return f"{text} ({ours / max(figures[name], 1e-9):.2f}x)"

        print(f"| {name} | " + " | ".join(map(cell, columns.values())) + " |", flush=True)


def post_each(otlp: str, bodies: Iterable[bytes]) -> list[float]:
    return post_requests(otlp, (Request("traces", body) for body in bodies))


def post_requests(otlp: str, requests: Iterable[Request]) -> list[float]:
    """Returns the seconds that each took to be acknowledged, retries included."""
    connection = http.client.HTTPConnection(urlsplit(otlp).netloc, timeout=300)
    waits = []
    for signal, body in requests:
        began = time.perf_counter()
        for _ in range(RETRIES):
            connection.request(
                "POST", f"/v1/{signal}", body, {"Content-Type": "application/x-protobuf"}
            )
            reply = connection.getresponse()
            text = reply.read()
            if reply.status not in (429, 503):
                break
            time.sleep(0.1)
        if reply.status != 200:
            raise RuntimeError(f"HTTP {reply.status}: {text!r}")
        waits.append(time.perf_counter() - began)
    return waits


def send(otlp: str, requests: list[Request]) -> list[float]:
    queue: Iterator[Request] = iter(requests)
    with ThreadPoolExecutor(SENDERS) as senders:
        return [
            wait
            for waits in senders.map(post_requests, [otlp] * SENDERS, [queue] * SENDERS)
            for wait in waits
        ]


def time_to_finding(otlp: str, api: str) -> float:
    """From sending a risky step until its finding is on the event stream."""
    step = traffic.run(random.Random(), 1, command=traffic.RISKY)[1]
    with urllib.request.urlopen(f"{api}/api/v1/events", timeout=120) as events:
        began = time.perf_counter()
        post_each(otlp, [traffic.encode([step])])
        next(line for line in events if step.trace_id.hex().encode() in line)
        return time.perf_counter() - began


def measure(contender: Contender, requests: list[Request], rows: Counter[str]) -> Figures:
    """From the first byte until the last item can be queried."""
    process, engine = contender.process, contender.engine
    cpu_before = process.cpu_seconds(), engine.process.cpu_seconds()
    with ThreadPoolExecutor(1) as background:
        began = time.perf_counter()
        sending = background.submit(send, contender.otlp, requests)
        time.sleep(0.5)
        finding = contender.api and time_to_finding(contender.otlp, contender.api)
        waits = sending.result()
    contender.wait_for(rows)
    seconds = time.perf_counter() - began
    spans = rows["otel_traces"]
    figures = {
        "spans/s": spans / seconds,
        "collector CPU s": process.cpu_seconds() - cpu_before[0],
        "ClickHouse CPU s": engine.process.cpu_seconds() - cpu_before[1],
        "peak MB": process.megabytes("VmHWM"),
        "disk MB": engine.megabytes(contender.database, merged=False),
        "disk MB, merged": engine.megabytes(contender.database, merged=True),
        "ack p50 ms": 1000 * statistics.median(waits),
        "ack p99 ms": 1000 * sorted(waits)[len(waits) * 99 // 100],
    }
    counts = f"SELECT count(), uniqExact(TraceId, SpanId) FROM {contender.database}.otel_traces"
    stored, distinct = map(int, engine.sql(counts).split())
    if distinct != spans + bool(finding):
        raise RuntimeError(f"{spans} spans were sent, and {distinct} are stored")
    figures["spans stored twice"] = stored - distinct
    for table, sent in rows.items():
        if int(engine.sql(f"SELECT count() FROM {contender.database}.{table}")) < sent:
            raise RuntimeError(f"{table} lacks some of the {sent} rows that were sent")
    return figures | ({"finding ms": 1000 * finding} if finding else {})
