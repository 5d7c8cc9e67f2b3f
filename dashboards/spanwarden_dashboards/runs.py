"""The list of runs, where every other dashboard's numbers lead."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import colors, links
from .board import board, choice, textbox
from .measures import Measure
from .panels import counted, number, over_time
from .selections import NARROWINGS, SHOWN, selected_runs
from .sql import RUNS, choose
from .tables import Column, agent, identifier, listing, moment, prose

MAX_RUNS = 500
ORDERS = {
    "newest": "0.",
    "slowest": "duration_ms",
    "costliest": "ifNull(cost_usd, -1.)",
    "tokens": "toFloat64(input_tokens + output_tokens)",
    "riskiest": "ifNull(toFloat64(risk), -1.)",
    "unhealthiest": "-health",
}

SUMMARY = (
    moment("Started", "start_time"),
    agent(),
    Column("Version", "version", width=80),
    prose("Task", "title"),
    Column("Outcome", "outcome", words=colors.OUTCOMES, width=100),
    Column("Health", "health", "none", colors=colors.HEALTH, width=70, decimals=2),
    Column("Risk", "risk", "none", colors=colors.RISK),
    Column("Flags", "arrayStringConcat(flags, ', ')", width=115, wraps=True),
    Column("Duration", "duration_ms", "ms"),
    Column("Steps", "step_count", "none", width=65),
    Column("Tokens", "input_tokens + output_tokens", "short", width=75),
    Column("Cost", "cost_usd", "currencyUSD", decimals=4),
    Column("Model", "model", width=140, wraps=True),
)


def build() -> Dashboard:
    rows = selected_runs()
    selected = Measure("Selected", "count()", "locale", "How many runs the variables select.")
    in_interval = links.dashboard(
        "Show this interval",
        "runs",
        {},
        (*links.EVERY_LABEL, "show", "by", "value", "order"),
        links.CLICKED_INTERVAL,
    )
    arrivals = over_time(
        "Runs by outcome",
        counted("The selected runs, by the outcome that the agent reported."),
        RUNS,
        "outcome",
        rows,
        in_interval,
        span=20,
        words=colors.OUTCOMES,
    )
    listed = listing(
        "Runs",
        f"The first {MAX_RUNS} selected runs. Risk is unknown where nothing could be assessed.",
        [identifier("Run", "trace_id"), *SUMMARY],
        f"{rows}\nORDER BY {choose('order', ORDERS)} DESC, start_time DESC LIMIT {MAX_RUNS}",
        height=20,
    )
    return board(
        "runs",
        "Runs",
        "The runs behind any number.",
        {"": [number(selected, rows, None).data_links([]).height(6), arrivals.height(6), listed]},
        [
            choice("show", "Show", SHOWN),
            choice("by", "Where", NARROWINGS),
            textbox("value", "is", "Empty for all. A version is written after its agent's name."),
            choice("order", "First", ORDERS),
        ],
    )
