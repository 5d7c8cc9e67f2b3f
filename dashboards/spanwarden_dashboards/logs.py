"""Logs: a line for every step, and the records that agents send themselves."""

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.builders.timeseries import Panel

from . import colors, links
from .board import board, choice, textbox
from .panels import counted, over_time
from .sql import STEPS, View, choose, of_selected_runs, typed
from .tables import Column, agent, identifier, listing, moment, prose

MAX_LINES = 1000
ITS_RUN = "if(run_id = '', trace_id, run_id)"
STEP_LEVEL = "multiIf(error, 'error', ifNull(risk, 0) >= 60, 'warning', 'info')"
STATUS = Column("Status", "if(error, 'error', 'ok')", words=colors.STATUSES, width=75)
RECORDS = View("logs", "time")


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
WHERE time >= $__fromTime AND time < $__toTime AND {of_selected_runs(ITS_RUN, "trace_id")}
  AND {wanted("level", "body", "event_name")}"""
    to_span = links.run(links.cell("Trace"), links.cell("Span"), "This step's logs")
    step_log = listing(
        "Step log",
        f"The newest {MAX_LINES:,} steps. These lines exist even if the agent sends no logs.",
        [
            moment("Time", "start_time", millis=True),
            identifier("Run", "trace_id"),
            agent(),
            Column("Step", "concat(kind, ' ', name)", link=to_span, width=280),
            Column("Duration", "duration_ms", "ms"),
            STATUS,
            prose("Error", "error_message"),
            Column("Trace", "trace_id", hidden=True),
            Column("Span", "span_id", hidden=True),
        ],
        f"{steps}\nORDER BY start_time DESC LIMIT {MAX_LINES}",
        height=12,
    )
    # Grafana's log panel leads to a trace only through Explore, which a viewer may not open.
    record_log = listing(
        "Records",
        f"The newest {MAX_LINES:,}. A trace opens with its spans and all of its records.",
        [
            moment("Time", "time", millis=True),
            identifier("Trace", ITS_RUN),
            Column("Service", "service", width=160, wraps=True),
            Column("Level", "level", words=colors.LOG_LEVELS, width=85),
            prose("Message", "if(body = '', event_name::String, leftUTF8(body, 2000))"),
            Column("Attributes", "if(empty(attributes), '', toJSONString(attributes))", width=420),
        ],
        f"{records}\nORDER BY time DESC LIMIT {MAX_LINES}",
        height=14,
    )
    kept = (*links.EVERY_LABEL, "level", "search")
    zoom = links.dashboard("Show this interval", "logs", {}, kept, links.CLICKED_INTERVAL)

    def by_level(title: str, description: str, view: View, level: str, rows: str) -> Panel:
        measure, words = counted(description), colors.LOG_LEVELS
        return over_time(title, measure, view, level, rows, zoom, span=24, words=words).height(6)

    of_steps = "A failed step is an error, and one with a risk of 60 or more a warning."
    of_records = "With a filter set, only the records of the selected runs count."
    return board(
        "logs",
        "Logs",
        "A line for every step, and the log records that agents and other services send.",
        {
            "Steps": [by_level("Steps by level", of_steps, STEPS, STEP_LEVEL, steps), step_log],
            "Log records": [
                by_level("Records by level", of_records, RECORDS, "level", records),
                record_log,
            ],
        },
        [
            choice("level", "Level", ["all", "warning", "error"]),
            textbox("search", "Search", "Text in a step's name or error, or in a record's body."),
        ],
    )
