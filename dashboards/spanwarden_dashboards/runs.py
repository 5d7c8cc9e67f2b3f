"""The list of runs, where every other dashboard's numbers lead."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import links
from . import measures as m
from .board import board, choice, textbox
from .panels import Column, bars, listing
from .sql import ERRORS, EVALUATIONS, FINDINGS, PATHS, RUNS, STEPS, choose, lean, over_time, typed

MAX_RUNS = 500
OUTCOMES = {"success": "green", "error": "red", "incomplete": "orange", "running": "blue"}

BY, VALUE = typed("by"), typed("value")
OWN = RUNS.dimensions() | {"conversation": "conversation_id"}
# What only a run's steps or findings can tell.
THROUGH = {
    "tool": (
        STEPS,
        f"kind = 'tool' AND name = {VALUE} AND (error OR {typed('show')} != 'tool_errors')",
    ),
    "called_model": (STEPS, f"kind IN ('llm', 'embedding') AND model = {VALUE}"),
    "finding": (FINDINGS, f"kind = {VALUE} AND severity != 'info'"),
    "rule": (FINDINGS, f"rule = {VALUE}"),
    "pattern": (ERRORS, f"pattern_id = {VALUE}"),
    "evaluation": (EVALUATIONS, f"name = {VALUE}"),
    "failed_evaluation": (EVALUATIONS, f"name = {VALUE} AND failed"),
    "path": (PATHS, f"path_id = {VALUE}"),
}
ORDERS = {
    "newest": "0.",
    "slowest": "duration_ms",
    "costliest": "ifNull(cost_usd, -1.)",
    "tokens": "toFloat64(input_tokens + output_tokens)",
    "riskiest": "ifNull(toFloat64(risk), -1.)",
    "unhealthiest": "-health",
}

SUMMARY = (
    Column("Started", "start_time", width=170),
    Column("Agent", "agent"),
    Column("Version", "version", width=90),
    Column("Task", "title", width=320),
    Column("Outcome", "outcome", words=OUTCOMES, width=100),
    Column("Health", "round(health, 2)", "none", colors=m.HEALTH, width=80),
    Column("Risk", "risk", "none", colors=m.RISK, width=90),
    Column("Flags", "arrayStringConcat(flags, ', ')"),
    Column("Duration", "duration_ms", "ms", width=100),
    Column("Steps", "step_count", "none", width=80),
    Column("Tokens", "input_tokens + output_tokens", "short", width=90),
    Column("Cost", "cost_usd", "currencyUSD", width=100),
    Column("Model", "model"),
)


def narrowed() -> str:
    tests = [f"{VALUE} = ''"]
    tests += [f"({BY} = '{name}' AND {sql} = {VALUE})" for name, sql in OWN.items()]
    for name, (view, condition) in THROUGH.items():
        # The choice is inside the subquery, so that the others read nothing.
        rows = f"{view.during()} AND {BY} = '{name}' AND {VALUE} != '' AND {condition}"
        tests.append(lean(f"trace_id IN (SELECT trace_id {rows})"))
    return "(" + "\n    OR ".join(tests) + ")"


def build() -> Dashboard:
    rows = RUNS.rows(choose("show", m.SHOWN), narrowed())
    arrivals = bars(
        "Runs by outcome",
        "The selected runs, by the outcome that the agent reported. Drag to narrow the time.",
        "short",
        over_time(RUNS.time, "outcome", "count()", rows),
        None,
        span=24,
    )
    listed = listing(
        "Runs",
        f"The first {MAX_RUNS} selected runs. Risk is unknown where nothing could be assessed.",
        [Column("Run", "trace_id", link=links.run(links.cell("Run")), width=120), *SUMMARY],
        f"{rows}\nORDER BY {choose('order', ORDERS)} DESC, start_time DESC LIMIT {MAX_RUNS}",
        height=20,
    )
    return board(
        "runs",
        "Runs",
        "The runs behind any number.",
        {"": [arrivals.height(6), listed]},
        [
            choice("show", "Show", m.SHOWN),
            choice("by", "Where", [*OWN, *THROUGH]),
            textbox("value", "is", "Empty for all. A version is written after its agent's name."),
            choice("order", "First", ORDERS),
        ],
    )
