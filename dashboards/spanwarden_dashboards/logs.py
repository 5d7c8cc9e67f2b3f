"""Logs: a line for every step, and the records that agents send themselves."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import links
from .board import board, choice, textbox
from .panels import Column, bars, listing, log_lines
from .sql import STEPS, choose, of_selected_runs, over_time, typed

MAX_LINES = 1000
ITS_RUN = "if(run_id = '', trace_id, run_id)"
STEP_LEVEL = "multiIf(error, 'error', ifNull(risk, 0) >= 60, 'warning', 'info')"


def step_lines(rows: str) -> str:
    return f"""SELECT start_time AS timestamp,
  concat(agent, ' ', kind, ' ', name, if(error, ' failed in ', ' ok in '),
    round(duration_ms), ' ms',
    if(ifNull(risk, 0) >= 30, concat(', risk ', ifNull(risk, 0)), ''),
    if(error_message = '', '', concat(': ', error_message))) AS body,
  {STEP_LEVEL} AS level, trace_id AS traceID,
  map('agent', agent::String, 'step', name::String, 'span', span_id,
    'duration_ms', toString(duration_ms), 'status', if(error, 'error', 'ok'),
    'error', error_message) AS labels
{rows}"""


def record_lines(rows: str) -> str:
    return f"""SELECT time AS timestamp, if(text = '', event_name::String, text) AS body, level,
  {ITS_RUN} AS traceID,
  mapUpdate(attributes::Map(String, String), map('service', service::String, 'span', span_id)) AS labels
FROM (SELECT *, body AS text {rows})"""  # noqa: E501


def wanted(level: str, *texts: str) -> str:
    """The conditions of the variables `level` and `search`."""
    at_least = {
        "all": "true",
        "warning": f"{level} IN ('warning', 'error', 'critical')",
        "error": f"{level} IN ('error', 'critical')",
    }
    found = [f"positionCaseInsensitiveUTF8({text}, {typed('search')}) > 0" for text in texts]
    return f"{choose('level', at_least)} AND ({typed('search')} = '' OR {' OR '.join(found)})"


def build() -> Dashboard:
    steps = STEPS.rows(wanted(STEP_LEVEL, "name", "error_message"))
    records = f"""FROM spanwarden.logs
WHERE $__timeFilter(time) AND {of_selected_runs(ITS_RUN, "trace_id")}
  AND {wanted("level", "body", "event_name")}"""
    to_span = links.run(links.cell("Run"), links.cell("Span"))
    step_log = listing(
        "Step log",
        f"The newest {MAX_LINES:,} steps. These lines exist even if the agent sends no logs.",
        [
            Column("Time", "start_time", width=170),
            Column("Run", "trace_id", link=links.run(links.cell("Run")), width=120),
            Column("Agent", "agent", width=180),
            Column("Step", "concat(kind, ' ', name)", link=to_span, width=260),
            Column("Duration", "duration_ms", "ms", width=100),
            Column("Status", "if(error, 'error', 'ok')", words={"error": "red"}, width=80),
            Column("Error", "error_message"),
            Column("Span", "span_id", hidden=True),
        ],
        f"{steps}\nORDER BY start_time DESC LIMIT {MAX_LINES}",
        height=12,
    )
    return board(
        "logs",
        "Logs",
        "A line for every step, and the log records that agents and other services send.",
        {
            "Steps": [
                bars(
                    "Steps by level",
                    "A failed step is an error, and one with a risk of 60 or more a warning.",
                    "short",
                    over_time(STEPS.time, STEP_LEVEL, "count()", steps),
                    links.runs(),
                    span=24,
                ).height(6),
                step_log,
            ],
            "Log records": [
                bars(
                    "Records by level",
                    "With a filter set, only the records of the selected runs count.",
                    "short",
                    over_time("time", "level", "count()", records),
                    links.runs(),
                    span=24,
                ).height(6),
                log_lines(
                    "Records",
                    f"The newest {MAX_LINES:,}. Open a line for its attributes and its trace.",
                    f"{record_lines(records)}\nORDER BY timestamp DESC LIMIT {MAX_LINES}",
                ),
            ],
        },
        [
            choice("level", "Level", ["all", "warning", "error"]),
            textbox("search", "Search", "Text in a step's name or error, or in a record's body."),
        ],
    )
