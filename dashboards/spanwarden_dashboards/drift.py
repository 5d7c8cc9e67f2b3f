"""Alerts, and what changed from one version to the next."""

from grafana_foundation_sdk.builders import common as style
from grafana_foundation_sdk.builders import stat, table
from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.models.common import StackingMode

from . import colors, links
from . import measures as m
from .board import ALERTS, board, compare
from .measures import Measure
from .panels import Link, compared, counted, number, over_time
from .selections import STEP_NAME, TOOL_CALL, tool_of_version
from .sql import RUNS, STEPS
from .tables import Column, agent, listing, measured, moment, prose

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
  FROM (SELECT agent, name, version, count() AS calls {STEPS.rows(TOOL_CALL)} GROUP BY ALL)
  GROUP BY agent, name
) AS tools USING agent
WHERE Before + After > 0
ORDER BY abs(After - Before) DESC LIMIT 100"""


def alert_count(name: str, condition: str, description: str) -> stat.Panel:
    sql = f"countIf({condition})"
    measure = Measure(name, sql, "short", description, colors=colors.NONE_IS_GOOD)
    return number(
        measure, ALERTS, None, link=links.console("Open the alerts", "/alerts"), span=6
    ).height(3)


def history() -> table.Panel:
    in_console = links.console("Open in the console", "${__data.fields.Path:raw}")
    return listing(
        "Alerts",
        "Alerts of the time range, those still open first. Of the variables, only Agent applies.",
        [
            moment("Started", "started_at"),
            Column("State", "state", words=colors.ALERT_STATES, width=90),
            Column("Severity", "severity", words=colors.SEVERITIES, width=90),
            Column("Rule", "rule", link=in_console, width=180),
            agent(),
            prose("Summary", "summary"),
            Column("Silenced", "if(silenced, 'yes', '')", width=80),
            moment("Resolved", "resolved_at"),
            Column("Path", "path", hidden=True),
        ],
        f"{ALERTS}\nORDER BY state = 'resolved', started_at DESC LIMIT 500",
        height=11,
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
            agent(),
            Column("Version", "version", width=110),
            Column("After", f"lagInFrame(version) {IN_ORDER}", link=test, width=110),
            moment("First run", "min(start_time)"),
            *(measured(it, "version", links.cell("Name")) for it in (*figures, m.TOOL_FAILURES)),
            Column("Name", f"any({VERSION})", hidden=True),
        ],
        f"{RUNS.rows()}\nGROUP BY agent, version ORDER BY agent, min(start_time) DESC LIMIT 200",
        height=9,
    )


def calling(column: str) -> Link:
    return links.runs(by="tool_of_version", value=links.cell(column))


def build() -> Dashboard:
    changes = listing(
        "Tool calls a run, from one version to the next",
        "The largest changes first. These are plain means; alerts use a statistical test.",
        [
            agent(),
            Column("From", "previous", width=90),
            Column("To", "version", width=90),
            Column("Tool", "name", width=200),
            Column(
                "Before", "called[previous] / previous_runs", "none", calling("Old"), decimals=2
            ),
            Column("After", "called[version] / runs", "none", calling("New"), decimals=2),
            Column("Old", tool_of_version("previous"), hidden=True),
            Column("New", tool_of_version("version"), hidden=True),
        ],
        TOOL_CHANGES,
        span=12,
        height=8,
    )
    mix = over_time(
        "Tool mix",
        counted("Each tool's share of the calls. Choose one agent to see its habits shift."),
        STEPS,
        STEP_NAME,
        STEPS.rows(TOOL_CALL),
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
