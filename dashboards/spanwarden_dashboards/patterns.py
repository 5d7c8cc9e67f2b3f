"""Recurring failures, and the paths that runs take through their tools."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import links
from . import measures as m
from .board import board
from .measures import Measure
from .panels import Column, bars, listing, measured, number
from .sql import ERRORS, PATHS, over_time, ratio

EXPLAINED = "pattern_id != ''"
FIGURES = (
    Measure("Errors", "count()", "short", "Failed steps and runs, silent failures included."),
    Measure(
        "Explained",
        ratio(f"countIf({EXPLAINED})", "count()"),
        "percentunit",
        "The share of errors that belong to a pattern.",
    ),
    Measure(
        "Patterns",
        f"uniqExactIf(pattern_id, {EXPLAINED})",
        "short",
        "Patterns with an error in the time range.",
    ),
    Measure("Runs with errors", "uniq(trace_id)", "short", "Approximate beyond 65,000."),
)


def build() -> Dashboard:
    in_console = links.console("Open the patterns", "/patterns")
    its_runs = links.runs(by="pattern", value=links.cell("Id"))
    latest_run = Column(
        "Run", "argMax(trace_id, time)", link=links.run(links.cell("Run")), width=120
    )
    top = listing(
        "Top patterns",
        "The patterns with the most errors. A click on a name opens it in the console.",
        [
            Column(
                "Pattern",
                "any(pattern_name)",
                link=links.console("Open this pattern", f"/patterns/{links.cell('Id')}"),
                width=420,
            ),
            Column("Category", "any(category)"),
            Column("State", "any(pattern_state)"),
            Column("Errors", "count()", "short", its_runs),
            Column("Runs", "uniqExact(trace_id)", "short", its_runs),
            Column("Agents", "arrayStringConcat(arraySort(groupUniqArray(5)(agent)), ', ')"),
            Column("Latest", "max(time)", width=170),
            Column("Id", "pattern_id", hidden=True),
        ],
        f"{ERRORS.rows(EXPLAINED)}\nGROUP BY Id ORDER BY Errors DESC LIMIT 100",
    )
    commonest = listing(
        "Commonest errors",
        "Errors that read alike, with their pattern if they have one yet.",
        [
            Column("Error", "any(template)"),
            Column("Tool", "any(tool)", width=180),
            Column("Count", "count()", "short", width=90),
            Column("Pattern", "any(pattern_name)", width=320),
            latest_run,
        ],
        f"{ERRORS.rows()}\nGROUP BY bucket ORDER BY Count DESC LIMIT 100",
    )
    figures = (m.RUN_COUNT, m.SUCCESS, m.HEALTHY, m.MEDIAN, m.COST_A_RUN)
    paths = listing(
        "Commonest paths",
        "Finished runs by their tools, in order of first use, with rough counts of calls.",
        [
            Column(
                "Agent",
                "any(agent)",
                link=links.console(
                    "Open its behaviours", f"/behaviours?agent={links.cell('Agent')}"
                ),
                width=160,
            ),
            Column("Path", "any(path)", width=560),
            *(measured(it, "path", links.cell("Id")) for it in figures),
            Column("Id", "path_id", hidden=True),
        ],
        f"{PATHS.rows()}\nGROUP BY Id ORDER BY Runs DESC LIMIT 100",
        height=12,
    )
    by_pattern = over_time(
        ERRORS.time, f"if({EXPLAINED}, pattern_name, '(no pattern)')", "count()", ERRORS.rows()
    )
    return board(
        "patterns",
        "Patterns and behaviours",
        "Which failures recur, and what runs usually do.",
        {
            "": [
                *(number(it, ERRORS.rows(), link=in_console, span=6) for it in FIGURES),
                bars(
                    "Errors by pattern", "When each occurred.", "short", by_pattern, in_console, 24
                ),
                top,
                commonest,
            ],
            "Behaviours": [paths],
        },
    )
