"""Tools and models, counted call by call."""

from dataclasses import replace

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models.dashboard import Panel

from . import links
from . import measures as m
from .board import board
from .measures import Measure
from .panels import Column, bars, lines, listing, measured
from .sql import STEPS, over_time, ratio

TOOL_CALLS = STEPS.rows("kind = 'tool'")
MODEL_CALLS = STEPS.rows("kind IN ('llm', 'embedding')")

CALLS = Measure("Calls", "count()", "short", "Calls made.")
FAILURES = Measure(
    "Failure rate", "avg(error)", "percentunit", "The share that failed.", colors=m.LOW_IS_GOOD
)
TOOL_FAILURES = replace(FAILURES, show="tool_errors")
MEAN = Measure("Mean", "avg(duration_ms)", "ms", "The mean duration.", order="slowest")
MEDIAN = Measure("Median", "quantileExact(0.5)(duration_ms)", "ms", "", order="slowest")
P95 = Measure(
    "p95",
    "quantileExact(0.95)(duration_ms)",
    "ms",
    "One call in twenty took longer.",
    order="slowest",
)
RISK = Measure("Highest risk", "max(risk)", "none", "", order="riskiest", colors=m.RISK)
RESULT = Measure("Mean result", "avg(result_bytes)", "bytes", "", order="tokens")
INPUT = Measure("Input tokens", "sum(input_tokens)", "short", "", order="tokens")
OUTPUT = Measure("Output tokens", "sum(output_tokens)", "short", "", order="tokens")
CACHED = Measure(
    "Cached input",
    ratio("sum(cached_input_tokens)", "sum(input_tokens)"),
    "percentunit",
    "The share of input tokens read from the provider's cache.",
    order="tokens",
)


def each(noun: str, by: str, column: str, rows: str, *measures: Measure) -> Builder[Panel]:
    name = links.cell("Name")
    return listing(
        f"{noun.capitalize()}s",
        f"Each {noun}, the busiest first.",
        [
            Column("Name", column, link=links.runs(by=by, value=name), width=260),
            *(measured(measure, by, name) for measure in measures),
        ],
        f"{rows}\nGROUP BY Name ORDER BY Calls DESC, Name LIMIT 500",
    )


def trend(noun: str, by: str, column: str, rows: str, measure: Measure) -> Builder[Panel]:
    return (bars if measure in (CALLS, m.TOKENS, m.COST) else lines)(
        f"{measure.name} by {noun}",
        measure.description,
        measure.unit,
        over_time(STEPS.time, column, measure.sql, rows),
        links.runs(measure.show, measure.order, by, links.SERIES),
        span=8,
    )


def build() -> Dashboard:
    tool = ("tool", "tool", "name", TOOL_CALLS)
    model = ("model", "called_model", "model", MODEL_CALLS)
    errors = listing(
        "Commonest errors",
        "Failed steps of any kind, by their error's type, with the latest message and its run.",
        [
            Column("Step", "name", width=220),
            Column("Type", "error_type", width=200),
            Column("Count", "count()", "short", width=90),
            Column("Latest", "argMax(error_message, run_start_time)"),
            Column(
                "Run",
                "argMax(trace_id, run_start_time)",
                link=links.run(links.cell("Run")),
                width=120,
            ),
        ],
        f"{STEPS.rows('error')}\nGROUP BY Step, Type ORDER BY Count DESC LIMIT 100",
    )
    return board(
        "tools",
        "Tools and models",
        "Calls, failures, latency, tokens and cost for each tool and each model.",
        {
            "Tools": [
                each(*tool, CALLS, TOOL_FAILURES, MEAN, MEDIAN, P95, RESULT, RISK),
                *(trend(*tool, measure) for measure in (CALLS, TOOL_FAILURES, P95)),
            ],
            "Models": [
                each(*model, CALLS, FAILURES, MEAN, MEDIAN, P95, INPUT, CACHED, OUTPUT, m.COST),
                *(trend(*model, it) for it in (CALLS, FAILURES, P95, m.TOKENS, CACHED, m.COST)),
            ],
            "Errors": [errors],
        },
    )
