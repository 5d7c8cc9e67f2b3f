"""The overview's panels on evaluations."""

from grafana_foundation_sdk.builders import table, timeseries

from . import links
from .measures import LOW_IS_GOOD
from .panels import Column, lines, listing
from .sql import EVALUATIONS, over_time


def panels() -> list[table.Panel | timeseries.Panel]:
    name = links.cell("Evaluation")
    having = links.runs(by="evaluation", value=name)
    failing = links.runs(by="failed_evaluation", value=name)
    by_name = listing(
        "Evaluations",
        "Scores from programs, people and judges. The latest of each name on a run counts.",
        [
            Column("Evaluation", "name", link=having, width=220),
            Column("By", "arrayStringConcat(arraySort(groupUniqArray(labelled_by)), ', ')"),
            Column("Runs", "count()", "short", having),
            Column("Failed", "avg(failed)", "percentunit", failing, LOW_IS_GOOD),
            Column("Mean score", "round(avg(score), 2)", "none", having),
        ],
        f"{EVALUATIONS.rows()}\nGROUP BY name ORDER BY Failed DESC, Runs DESC, name LIMIT 200",
        span=12,
        height=8,
    )
    ever_failed = f"name IN (SELECT name {EVALUATIONS.rows('failed')})"
    failures = lines(
        "Runs that failed an evaluation",
        "Of the runs that have it, by their start. One that none failed is left out.",
        "percentunit",
        over_time(EVALUATIONS.time, "name", "avg(failed)", EVALUATIONS.rows(ever_failed)),
        links.runs(by="failed_evaluation", value=links.SERIES),
    )
    return [by_name, failures]
