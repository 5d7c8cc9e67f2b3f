"""Alerts, and what changed from one version to the next."""

from grafana_foundation_sdk.builders import common as style
from grafana_foundation_sdk.builders import stat, table
from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.common import StackingMode

from . import links
from . import measures as m
from .board import ALERTS, board, compare
from .measures import Measure
from .panels import SEVERITIES, Column, bars, compared, listing, measured, number
from .sql import RUNS, STEPS, over_time

STATES = {"pending": "yellow", "firing": "red", "resolved": "green"}
OUTPUT_A_RUN = Measure(
    "Output tokens a run",
    "avg(output_tokens)",
    "short",
    "How much the model writes.",
    order="tokens",
)
VERSION = RUNS.dimensions()["version"]
IN_ORDER = "OVER (PARTITION BY agent ORDER BY min(start_time))"

# Each tool that either of two successive versions called, so that one that was dropped shows too.
TOOL_CHANGES = f"""FROM (
  SELECT agent, version, count() AS runs, lagInFrame(version) {IN_ORDER} AS previous,
    lagInFrame(count()) {IN_ORDER} AS previous_runs
  {RUNS.rows()}
  GROUP BY agent, version
  QUALIFY previous_runs > 0
) AS versions JOIN (
  SELECT agent, name, sumMap(map(version::String, calls)) AS called
  FROM (SELECT agent, name, version, count() AS calls {STEPS.rows("kind = 'tool'")} GROUP BY ALL)
  GROUP BY agent, name
) AS tools USING agent
WHERE Before + After > 0
ORDER BY abs(After - Before) DESC LIMIT 100"""


def alert_count(name: str, condition: str, description: str) -> stat.Panel:
    measure = Measure(name, f"countIf({condition})", "short", description, colors=m.NONE_IS_GOOD)
    return number(measure, ALERTS, link=links.console("Open the alerts", "/alerts"), span=6)


def history() -> table.Panel:
    return listing(
        "Alerts",
        "Alerts of the time range, those still open first. Of the variables, only Agent applies.",
        [
            Column("Started", "started_at", width=170),
            Column("State", "state", words=STATES, width=90),
            Column("Severity", "severity", words=SEVERITIES, width=90),
            Column("Rule", "rule", width=200),
            Column("Agent", "agent", link=links.runs(value=links.cell("Agent")), width=160),
            Column("Summary", "summary", link=links.console("Open", "${__data.fields.Path:raw}")),
            Column("Detail", "description"),
            Column("Silenced", "silenced", "bool_yes_no", width=90),
            Column("Resolved", "resolved_at", width=170),
            Column("Path", "path", hidden=True),
        ],
        f"{ALERTS}\nORDER BY state = 'resolved', started_at DESC LIMIT 500",
    )


def versions() -> table.Panel:
    pair = f"baseline={links.cell('After')}&candidate={links.cell('Version')}"
    test = links.console("Test for drift", f"/drift?agent={links.cell('Agent')}&{pair}")
    figures = (m.RUN_COUNT, m.SUCCESS, m.HEALTHY, m.STEPS_A_RUN, m.TOKENS_A_RUN, m.MEDIAN)
    return listing(
        "Versions",
        "Each version beside the one before. A click on the earlier one opens the collector's "
        "statistical test of the two.",
        [
            Column("Agent", "agent"),
            Column("Version", "version"),
            Column("After", f"lagInFrame(version) {IN_ORDER}", link=test),
            Column("First run", "min(start_time)", width=170),
            *(measured(it, "version", links.cell("Name")) for it in (*figures, m.TOOL_FAILURES)),
            Column("Name", f"any({VERSION})", hidden=True),
        ],
        f"{RUNS.rows()}\nGROUP BY agent, version ORDER BY agent, min(start_time) DESC LIMIT 200",
        height=7,
    )


def build() -> Dashboard:
    changes = listing(
        "Tool calls a run, from one version to the next",
        "The largest changes first. These are plain means; alerts use a statistical test.",
        [
            Column("Agent", "agent"),
            Column("From", "previous"),
            Column("To", "version"),
            Column("Tool", "name", link=links.runs(by="tool", value=links.cell("Tool"))),
            Column("Before", "round(called[previous] / previous_runs, 2)", "none"),
            Column("After", "round(called[version] / runs, 2)", "none"),
        ],
        TOOL_CHANGES,
        span=12,
        height=8,
    )
    mix = bars(
        "Tool mix",
        "Each tool's share of the calls. Choose one agent to see its habits shift.",
        "short",
        over_time(STEPS.time, "name", "count()", STEPS.rows("kind = 'tool'")),
        links.runs(by="tool", value=links.SERIES),
    ).stacking(style.StackingConfig().mode(StackingMode.PERCENT))
    fired = "$__timeFilter(fired_at)"
    return board(
        "drift",
        "Drift and alerts",
        "What fired, and how behaviour moved while success rates stayed flat.",
        {
            "": [
                alert_count("Firing", "state = 'firing'", "Alerts that are firing now."),
                alert_count("Pending", "state = 'pending'", "Alerts that wait out their `for`."),
                alert_count("Fired", fired, "Alerts that fired in the time range."),
                alert_count(
                    "Drift alerts", f"kind = 'drift' AND {fired}", "Those that are about drift."
                ),
                history(),
            ],
            "Drift": [
                versions(),
                changes,
                mix,
                *(compared(it, span=8) for it in (m.STEPS_A_RUN, m.TOKENS_A_RUN, OUTPUT_A_RUN)),
            ],
        },
        [compare()],
    )
