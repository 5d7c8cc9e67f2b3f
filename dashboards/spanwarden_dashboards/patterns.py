"""Recurring failures, and the paths that runs take through their tools."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import colors, links
from . import measures as m
from .board import board
from .measures import Measure
from .panels import counted, number, over_time
from .selections import EXPLAINED, PATTERN_NAME
from .sql import ERRORS, PATHS, ratio
from .tables import Column, agent, identifier, listing, measured, moment, prose

# Each with the errors whose runs it leads to.
FIGURES = {
    Measure(
        "Errors",
        "count()",
        "short",
        "Failed steps and runs, silent failures included.",
        adds_up=True,
    ): "any",
    Measure(
        "Explained",
        ratio(f"countIf({EXPLAINED})", "count()"),
        "percentunit",
        "The share of errors that belong to a pattern.",
        decimals=1,
    ): "explained",
    Measure(
        "Patterns",
        f"uniqExactIf(pattern_id, {EXPLAINED})",
        "short",
        "Patterns with an error in the time range.",
    ): "explained",
    Measure(
        "Runs with errors", "uniqExact(trace_id)", "short", "Runs with any error.", adds_up=True
    ): "any",
}


def build() -> Dashboard:
    its_runs = links.runs(by="pattern", value=links.cell("Id"))
    agents = "arrayStringConcat(arraySort(groupUniqArray(5)(agent)), ', ')"
    top = listing(
        "Top patterns",
        "The patterns with the most errors. A click on a name opens it in the console.",
        [
            prose(
                "Pattern",
                "any(pattern_name)",
                links.console("Open this pattern", f"/patterns/{links.cell('Id')}"),
            ),
            Column("Category", "any(category)", width=170),
            Column("State", "any(pattern_state)", width=90),
            Column("Errors", "count()", "short", its_runs),
            Column("Runs", "uniqExact(trace_id)", "short", its_runs),
            Column("Agents", agents, width=300, wraps=True),
            moment("Latest", "max(time)"),
            Column("Id", "pattern_id", hidden=True),
        ],
        f"{ERRORS.rows(EXPLAINED)}\nGROUP BY Id ORDER BY Errors DESC LIMIT 100",
    )
    commonest = listing(
        "Commonest errors",
        "Errors that read alike, with their pattern if they have one yet.",
        [
            prose("Error", "any(template)"),
            Column("Tool", "any(tool)", width=180),
            Column("Count", "count()", "short", links.runs(by="error_id", value=links.cell("Id"))),
            Column("Pattern", "any(pattern_name)", width=420, wraps=True),
            identifier("Latest run", "argMax(trace_id, time)"),
            Column("Id", "bucket", hidden=True),
        ],
        f"{ERRORS.rows()}\nGROUP BY bucket ORDER BY Count DESC LIMIT 100",
    )
    figures = (m.RUN_COUNT, m.SUCCESS, m.HEALTHY, m.MEDIAN, m.COST_A_RUN)
    behaviours = f"/behaviours?agent={links.cell('Agent')}"
    paths = listing(
        "Commonest paths",
        "Finished runs by their tools, in order of first use, with rough counts of calls.",
        [
            agent("any(agent)", links.console("Open its behaviours", behaviours)),
            prose("Path", "any(path)"),
            *(measured(it, "path", links.cell("Id")) for it in figures),
            Column("Id", "path_id", hidden=True),
        ],
        f"{PATHS.rows()}\nGROUP BY Id ORDER BY Runs DESC LIMIT 100",
        height=12,
    )
    by_pattern = over_time(
        "Errors by pattern",
        counted("By the start of their runs."),
        ERRORS,
        PATTERN_NAME,
        ERRORS.rows(),
        links.runs(by="pattern_name", value=links.SERIES),
        span=24,
        words={"(no pattern)": colors.GREY},
    )
    tiles = [
        number(it, ERRORS.rows(), ERRORS.time, link=links.runs(by="errors", value=errors), span=6)
        for it, errors in FIGURES.items()
    ]
    return board(
        "patterns",
        "Patterns and behaviours",
        "Which failures recur, and what runs usually do.",
        {
            "": [*tiles, by_pattern, top, commonest],
            "Behaviours": [paths],
        },
    )
