"""One run. It is looked up by id, so the time range does not matter."""

from grafana_foundation_sdk.builders import dashboard, nodegraph
from grafana_foundation_sdk.models import dashboard as model

from . import links
from . import measures as m
from .board import board, queried, textbox
from .logs import record_lines, step_lines
from .panels import SEVERITIES, Column, Format, Query, described, listing, log_lines
from .runs import SUMMARY
from .sql import RUNS, typed

MAX_SPANS = 5000
MAX_NODES = 200

RUN = typed("run")
SPAN = f"({typed('span')} = '' OR span_id = {typed('span')})"
ITS_STEPS = f"FROM spanwarden.steps WHERE trace_id = {RUN}"
THIS_RUN = "${run:percentencode}"

CHOSEN = f"""WITH lower(trimBoth({typed("trace")})) AS wanted
SELECT trace_id FROM spanwarden.runs
WHERE startsWith(trace_id, wanted)
  AND (wanted != '' OR ($__timeFilter(start_time) AND {RUNS.labelled()}))
ORDER BY start_time DESC LIMIT 1"""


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
    to_logs = links.run(THIS_RUN, "${__value.raw}", "This span's logs")
    description = f"The first {MAX_SPANS:,} spans. Verdicts are their `spanwarden.*` attributes."
    panel = described(dashboard.Panel(), "Waterfall", description, Query(WATERFALL, Format.traces))
    panel.override_by_name("spanID", [model.DynamicConfigValue("links", [to_logs.build()])])
    return panel.type("traces").span(15).height(16)


def step_graph() -> nodegraph.Panel:
    colors = {"fine": "green", "failed": "orange", "risky": "red"}
    panel = described(
        nodegraph.Panel(),
        "Step graph",
        "Which step followed which, and how often. A loop shows as a thick cycle. "
        "Rings are orange for failed calls and red for risky ones.",
        Query(NODES, ref_id="nodes"),
        Query(EDGES, ref_id="edges"),
    )
    arcs = [nodegraph.ArcOption().field(f"arc__{name}").color(it) for name, it in colors.items()]
    return panel.nodes(nodegraph.NodeOptions().arcs(list(arcs))).span(9).height(16)


def build() -> dashboard.Dashboard:
    in_console = links.console("Open in the console, with its messages", f"/runs/{THIS_RUN}")
    summary = listing(
        "Run",
        "The run named above, or else the newest that the variables select.",
        [Column("Run", "trace_id", link=in_console, width=120), *SUMMARY],
        f"FROM spanwarden.runs WHERE trace_id = {RUN}",
        height=4,
    )
    findings = listing(
        "Findings",
        "What the detectors found, the gravest first.",
        [
            Column("Severity", "severity", words=SEVERITIES, width=90),
            Column("Rule", "rule", link=links.runs(by="rule", value=links.cell("Rule")), width=220),
            Column("Step", "step_name", width=160),
            Column("Finding", "message"),
            Column("Evidence", "evidence"),
            Column("Hint", "hint"),
        ],
        f"FROM spanwarden.findings WHERE trace_id = {RUN}\n"
        f"ORDER BY indexOf({list(SEVERITIES)}, severity) DESC, time",
        height=6,
    )
    to_logs = links.run(THIS_RUN, links.cell("Span"), "This span's logs")
    steps = listing(
        "Steps and reasoning",
        "Each step with an excerpt of its reasoning. A click on a span narrows the logs below.",
        [
            Column("#", "position", width=50),
            Column("Time", "start_time", width=170),
            Column("Kind", "kind", width=90),
            Column("Step", "name", width=180),
            Column("Duration", "duration_ms", "ms", width=100),
            Column("Status", "if(error, 'error', 'ok')", words={"error": "red"}, width=80),
            Column("Risk", "risk", "none", colors=m.RISK, width=90),
            Column("Reasoning", "reasoning"),
            Column("Error", "error_message", width=240),
            Column("Span", "span_id", link=to_logs, width=150),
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
        {"": [summary, findings, waterfall(), step_graph(), steps, lines]},
        [
            textbox("trace", "Run", "A trace id, or its start. Empty for the newest run."),
            textbox("span", "Span", "Narrows the logs to one span. Empty for all."),
            queried("run", CHOSEN).hide(model.VariableHide.HIDE_VARIABLE),
        ],
    ).refresh("")
