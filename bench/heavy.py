"""What one heavy run does to the findings of others. Its commands are text, and are never run."""

import argparse
import json
import random
import statistics
import time
from collections.abc import Callable

from opentelemetry.proto.trace.v1.trace_pb2 import Span

import contenders
import traffic
from contenders import Contender
from measure import Figures, post_each, print_table, time_to_finding

EDITS = 4000
FILE_BYTES = 90_000
LONG_RUN_SPANS = 100_000
LATE_SPANS = 4
# Longer than a finished run stays open, so each late span finds it closed unless it is kept.
LATE_GAP_SECONDS = 7
PROBE_GAP_SECONDS = 0.1


def as_call(span: Span, tool: str, arguments: dict[str, str]) -> None:
    call = {"operation.name": "execute_tool", "tool.name": tool, "tool.call.result": "Done."}
    call["tool.call.arguments"] = json.dumps(arguments)
    span.ClearField("attributes")
    span.attributes.extend(traffic.attribute(f"gen_ai.{k}", value) for k, value in call.items())


def editing_run(rng: random.Random) -> list[Span]:
    """Writes one file, and then changes a line of it again and again."""

    def line(number: int, version: int) -> str:
        return f"    return scale(value, {number}, 'v{version}')  # in metres\n"

    count = FILE_BYTES // len(f"def step_1000(value):\n{line(1000, 0)}\n")
    text = "".join(f"def step_{n}(value):\n{line(n, 0)}\n" for n in range(count))
    spans, path = traffic.run(rng, 1 + EDITS), {"file_path": "src/steps.py"}
    first, *edits = spans[1::2]
    as_call(first, "Write", {**path, "content": text})
    for edit, span in enumerate(edits):
        version, number = divmod(edit, count)
        change = {"old_string": line(number, version), "new_string": line(number, version + 1)}
        as_call(span, "Edit", path | change)
    return spans


def is_stored(it: Contender, run: Span, steps: int) -> bool:
    whole = f"trace_id = '{run.trace_id.hex()}' AND step_count = {steps} AND outcome = 'success'"
    return it.engine.sql(f"SELECT count() FROM spanwarden.runs WHERE {whole}") == "1"


def probe(it: Contender, is_done: Callable[[], bool]) -> Figures:
    """Sends other runs' risky steps, one after another, until `is_done`."""
    assert it.api
    began, cpu, delays = time.perf_counter(), it.process.cpu_seconds(), list[float]()
    while not delays or not is_done():
        for _ in range(5):
            delays.append(time_to_finding(it.otlp, it.api))
            time.sleep(PROBE_GAP_SECONDS)
    return {
        "others' findings, median ms": 1000 * statistics.median(delays),
        "others' findings, worst ms": 1000 * max(delays),
        "seconds": time.perf_counter() - began,
        "collector CPU s": it.process.cpu_seconds() - cpu,
    }


def late_spans(it: Contender, rng: random.Random) -> Figures:
    spans = traffic.run(rng, LONG_RUN_SPANS // 2)
    late, steps = spans[1 : 2 * LATE_SPANS : 2], len(spans) - 1
    del spans[1 : 2 * LATE_SPANS : 2]
    post_each(it.otlp, traffic.requests(spans))
    it.settle()
    began, to_send = time.monotonic(), list(late)

    def is_done() -> bool:
        is_due = time.monotonic() - began >= (LATE_SPANS - len(to_send)) * LATE_GAP_SECONDS
        if to_send and is_due:
            post_each(it.otlp, [traffic.encode([to_send.pop()])])
        return not to_send and is_stored(it, late[0], steps)

    return probe(it, is_done)


def heavy(_: argparse.Namespace) -> None:
    """How long others wait for their findings beside 4,000 edits, and beside late spans."""
    rng = random.Random(1)
    with contenders.spanwarden() as it:
        # The first findings wait for the detectors' patterns to be compiled.
        probe(it, lambda: True)
        until = time.monotonic() + 2
        columns = {"alone": probe(it, lambda: time.monotonic() > until)}
        run = editing_run(rng)
        post_each(it.otlp, list(traffic.requests(run)))
        columns[f"{EDITS:,} edits"] = probe(it, lambda: is_stored(it, run[0], len(run) - 1))
        columns[f"{LATE_SPANS} late spans of {LONG_RUN_SPANS:,}"] = late_spans(it, rng)
    print_table(columns, ratios=False)
