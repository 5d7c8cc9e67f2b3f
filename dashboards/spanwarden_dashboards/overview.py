"""How the agents are doing, as they report it and as the collector judges it."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import feedback, links
from . import measures as m
from .board import board, compare
from .panels import compared, number
from .sql import RUNS
from .tables import Column, listing, measured


def build() -> Dashboard:
    verdicts = (m.RUN_COUNT, m.SUCCESS, m.HEALTHY, m.UNHEALTHY_SUCCESS, m.RISKY, m.TOOL_FAILURES)
    effort = (m.MEAN, m.MEDIAN, m.P95, m.TOKENS, m.COST, m.UNPRICED)
    columns = (*verdicts, m.MEAN, m.MEDIAN, m.P95, m.TOKENS_A_RUN, m.COST_A_RUN, m.COST)
    name = links.cell("Name")
    comparison = listing(
        "By ${compare}",
        "The same figures side by side. Set 'Compare by' to version, prompt_version or model "
        "to judge a change. A click on a figure lists its runs.",
        [
            Column(
                "Name", RUNS.compared(), link=links.runs(by=links.COMPARED, value=name), width=220
            ),
            *(measured(measure, links.COMPARED, name) for measure in columns),
        ],
        f"{RUNS.rows()}\nGROUP BY Name ORDER BY Runs DESC, Name LIMIT 200",
        height=7,
    )
    return board(
        "overview",
        "Overview",
        "Success as reported and as judged, latency, tokens, cost and tool failures.",
        {
            "": [*(number(measure) for measure in verdicts + effort), comparison],
            "Outcomes": [
                compared(m.SUCCESS),
                compared(m.HEALTHY),
                compared(m.RUN_COUNT),
                compared(m.TOOL_FAILURES),
            ],
            "Feedback": feedback.panels(),
            "Latency": [compared(measure, span=8) for measure in (m.MEAN, m.MEDIAN, m.P95)],
            "Tokens and cost": [
                compared(m.TOKENS),
                compared(m.COST),
                compared(m.TOKENS_A_RUN),
                compared(m.COST_A_RUN),
            ],
        },
        [compare()],
    )
