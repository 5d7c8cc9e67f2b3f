"""The overview's panels on evaluations."""

from grafana_foundation_sdk.builders import table, timeseries

from . import links
from .colors import LOW_IS_GOOD
from .measures import Measure
from .panels import over_time
from .sql import EVALUATIONS
from .tables import Column, listing, measured

FAILED = Measure(
    "Failed",
    "avg(failed)",
    "percentunit",
    "Of the runs that have it, by their start. One that none failed is left out.",
    colors=LOW_IS_GOOD,
    decimals=1,
)


def panels() -> list[table.Panel | timeseries.Panel]:
    name = links.cell("Evaluation")
    having = links.runs(by="evaluation", value=name)
    scored = links.runs(by="scored_evaluation", value=name)
    by_name = listing(
        "Evaluations",
        "Scores from programs, people and judges. The latest of each name on a run counts.",
        [
            Column("Evaluation", "name", link=having, width=260),
            Column(
                "By", "arrayStringConcat(arraySort(groupUniqArray(labelled_by)), ', ')", width=140
            ),
            Column("Runs", "count()", "short", having),
            measured(FAILED, "failed_evaluation", name),
            Column("Mean score", "avg(score)", "none", scored, decimals=2),
        ],
        f"{EVALUATIONS.rows()}\nGROUP BY name ORDER BY Failed DESC, Runs DESC, name LIMIT 200",
        span=12,
        height=8,
    )
    ever_failed = EVALUATIONS.rows(f"name IN (SELECT name {EVALUATIONS.rows('failed')})")
    failing = links.runs(by="failed_evaluation", value=links.SERIES)
    title = "Runs that failed an evaluation"
    return [by_name, over_time(title, FAILED, EVALUATIONS, "name", ever_failed, failing)]
