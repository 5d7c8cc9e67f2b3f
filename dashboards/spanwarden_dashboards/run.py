"""One run. It is looked up by id, so the time range does not matter."""

from grafana_foundation_sdk.builders import dashboard, nodegraph
from grafana_foundation_sdk.models import dashboard as model

from . import colors, links
from .board import board, queried, textbox
from .logs import STATUS, record_lines, step_lines
from .panels import Format, Query, described, log_lines
from .runs import SUMMARY
from .sql import RUNS, typed
from .tables import Column, identifier, listing, moment, prose

MAX_SPANS = 5000
MAX_NODES = 200

RUN = typed("run")
SPAN = f"({typed('span')} = '' OR span_id = {typed('span')})"
ITS_STEPS = f"FROM spanwarden.steps WHERE trace_id = {RUN}"
STEP_RISK = "toFloat64(if(kind = 'tool', risk, ifNull(risk, -1)))"
THIS_RUN = "${run:percentencode}"

WANTED = f"lower(trimBoth({typed('trace')}))"
# A whole id is taken as it is, so that a trace of no agent has its waterfall and logs too.
CHOSEN = f"""SELECT trace_id FROM (
SELECT {WANTED} AS trace_id, now64(9, 'UTC') AS start_time WHERE length({WANTED}) = 32
UNION ALL
SELECT trace_id, start_time FROM spanwarden.runs
WHERE length({WANTED}) BETWEEN 1 AND 31 AND startsWith(trace_id, {WANTED})
UNION ALL
SELECT trace_id, start_time {RUNS.rows(f"{WANTED} = ''")}
) ORDER BY start_time DESC LIMIT 1"""


def tags(attributes: str) -> str:
    pair = "(key, value) -> map('key', key, 'value', value)"
    return f"arrayMap({pair}, mapKeys({attributes}), mapValues({attributes}))"


# An agent that sends only logs has no spans, so its steps stand in for them.
WATERFALL = f"""SELECT * FROM (
SELECT TraceId AS traceID, SpanId AS spanID, ParentSpanId AS parentSpanID,
  ServiceName::String AS serviceName, SpanName::String AS operationName,
  toUnixTimestamp64Micro(Timestamp) / 1e3 AS startTime, Duration / 1e6 AS duration,
  {tags("SpanAttributes")} AS tags,
  {tags("ResourceAttributes")} AS serviceTags,
  if(StatusCode = 'Error', 2, 0) AS statusCode, StatusMessage AS statusMessage
FROM spanwarden.otel_traces WHERE TraceId = {RUN}
UNION ALL
SELECT trace_id, id, parent_id, agent::String, name::String,
  toUnixTimestamp64Micro(start_time) / 1e3, duration_ms,
  [map('key', 'spanwarden.step.kind', 'value', kind::String)], [], if(error, 2, 0), error_message
{ITS_STEPS}
  AND (SELECT count() FROM spanwarden.otel_traces_trace_id_ts WHERE TraceId = {RUN}) = 0
) ORDER BY startTime LIMIT {MAX_SPANS}"""

# Repeats of a step are one node, so that a loop is a cycle.
WALK = f"""WITH walk AS (
  SELECT concat(kind, ' ', name) AS node, kind, name, position, error, risk,
    lagInFrame(node) OVER (ORDER BY position) AS previous
  {ITS_STEPS}
), drawn AS (SELECT node FROM walk GROUP BY node ORDER BY min(position) LIMIT {MAX_NODES})"""
NODES = f"""{WALK}
SELECT node AS id, any(name) AS title, any(kind) AS subtitle,
  concat(count(), if(count() = 1, ' call', ' calls')) AS mainstat,
  ifNull(concat('risk ', max(risk)), '') AS secondarystat,
  avg(NOT error AND ifNull(risk, 0) < 60) AS arc__fine,
  avg(error AND ifNull(risk, 0) < 60) AS arc__failed,
  avg(ifNull(risk, 0) >= 60) AS arc__risky
FROM walk WHERE node IN drawn GROUP BY node ORDER BY min(position)"""
EDGES = f"""{WALK}
SELECT toString(min(position)) AS id, previous AS source, node AS target,
  count() AS mainstat, least(count(), 8) AS thickness
FROM walk WHERE node IN drawn AND previous IN drawn GROUP BY source, target"""


def waterfall() -> dashboard.Panel:
    """Grafana drops the links of this kind of panel, so the table of steps leads to the logs."""
    description = f"The first {MAX_SPANS:,} spans. Verdicts are their `spanwarden.*` attributes."
    panel = described(dashboard.Panel(), "Waterfall", description, Query(WATERFALL, Format.traces))
    return panel.type("traces").span(15).height(16)


def step_graph() -> nodegraph.Panel:
    rings = {"fine": "green", "failed": "orange", "risky": "red"}
    panel = described(
        nodegraph.Panel(),
        "Step graph",
        "Which step followed which, and how often. A loop shows as a thick cycle. "
        "Rings are orange for failed calls and red for risky ones.",
        Query(NODES, ref_id="nodes"),
        Query(EDGES, ref_id="edges"),
    )
    arcs = [nodegraph.ArcOption().field(f"arc__{name}").color(it) for name, it in rings.items()]
    return panel.nodes(nodegraph.NodeOptions().arcs(list(arcs))).span(9).height(16)


def build() -> dashboard.Dashboard:
    in_console = links.console("Open in the console, with its messages", f"/runs/{THIS_RUN}")
    summary = listing(
        "Run",
        "The run named above, or else the newest that the variables select.",
        [identifier("Run", "trace_id", in_console), *SUMMARY],
        f"FROM spanwarden.runs WHERE trace_id = {RUN}",
        height=4,
    )
    findings = listing(
        "Findings",
        "What the detectors found, the gravest first.",
        [
            Column("Severity", "severity", words=colors.SEVERITIES, width=85),
            Column("Rule", "rule", link=links.runs(by="rule", value=links.OWN_CELL), width=230),
            Column("Step", "step_name", width=140),
            prose("Finding", "message"),
            Column("Evidence", "evidence", width=290, wraps=True),
            Column("Hint", "hint", width=330, wraps=True),
        ],
        f"FROM spanwarden.findings WHERE trace_id = {RUN}\n"
        f"ORDER BY indexOf({list(colors.SEVERITIES)}, severity) DESC, time",
        height=9,
    )
    to_logs = links.run(THIS_RUN, links.OWN_CELL, "This span's logs")
    steps = listing(
        "Steps and reasoning",
        "Each step with an excerpt of its reasoning. A click on a span narrows the logs below.",
        [
            Column("#", "position", "none", width=50),
            moment("Time", "start_time", millis=True),
            Column("Kind", "kind", width=90),
            Column("Step", "name", width=200),
            Column("Duration", "duration_ms", "ms"),
            STATUS,
            Column("Risk", STEP_RISK, "none", colors=colors.RISK, blank=-1),
            prose("Reasoning", "reasoning"),
            Column("Error", "error_message", width=240, wraps=True),
            Column("Span", "span_id", link=to_logs, width=160),
        ],
        f"{ITS_STEPS} ORDER BY position LIMIT {MAX_SPANS}",
        height=12,
    )
    records = f"FROM spanwarden.logs WHERE (run_id = {RUN} OR trace_id = {RUN}) AND {SPAN}"
    lines = log_lines(
        "Logs",
        "A line for each step, among the records that the agent logged itself.",
        f"SELECT * FROM (\n{step_lines(f'{ITS_STEPS} AND {SPAN}')}\nUNION ALL\n"
        f"{record_lines(records)}\n) ORDER BY timestamp LIMIT {MAX_SPANS}",
    )
    return board(
        "run",
        "One run",
        "A run's findings, waterfall, step graph, reasoning and logs.",
        {"": [summary, findings, steps, waterfall(), step_graph(), lines]},
        [
            textbox("trace", "Run", "A trace id, or its start. Empty for the newest run."),
            textbox("span", "Span", "Narrows the logs to one span. Empty for all."),
            queried("run", CHOSEN).hide(model.VariableHide.HIDE_VARIABLE),
        ],
    ).refresh("")
