"""What the detectors found: risky steps, loops, silent failures and anomalies."""

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import links
from . import measures as m
from .board import board, compare
from .measures import Measure
from .panels import SEVERITIES, Column, bars, compared, listing, number
from .sql import FINDINGS, RUNS, over_time

RAISED = "severity != 'info'"
RISK_LEVEL = (
    "multiIf(risk IS NULL, 'not assessed', ifNull(risk, 0) < 30, 'low',"
    " ifNull(risk, 0) < 60, 'medium', ifNull(risk, 0) < 90, 'high', 'critical')"
)
WASTED = Measure(
    "Cost of loops",
    "sum(wasted_cost_usd)",
    "currencyUSD",
    "What the repeated steps of loops cost, where prices are known.",
    "looping",
    "costliest",
)


def latest(title: str, description: str, kinds: str) -> table.Panel:
    return listing(
        title,
        description,
        [
            Column("Time", "time", width=170),
            Column("Run", "trace_id", link=links.run(links.cell("Run")), width=120),
            Column("Agent", "agent", width=160),
            Column("Severity", "severity", words=SEVERITIES, width=90),
            Column("Rule", "rule", link=links.runs(by="rule", value=links.cell("Rule")), width=220),
            Column("Step", "step_name", width=150),
            Column("Finding", "message"),
            Column("Evidence", "evidence"),
        ],
        f"{FINDINGS.rows(RAISED, kinds)}\nORDER BY time DESC LIMIT 200",
    )


def build() -> Dashboard:
    of_rule = links.runs(by="rule", value=links.cell("Rule"))
    rules = listing(
        "Rules",
        "Each rule that fired, informational ones included: start here to tune a noisy one.",
        [
            Column("Rule", "rule", link=of_rule),
            Column("Kind", "kind"),
            Column("Severity", "severity", words=SEVERITIES),
            Column("Findings", "count()", "short", of_rule),
            Column("Runs", "uniqExact(trace_id)", "short", of_rule),
            Column("Highest risk", "max(risk)", colors=m.RISK),
            Column("Wasted tokens", "sum(wasted_tokens)", "short"),
            Column("Latest", "max(time)"),
        ],
        f"{FINDINGS.rows()}\nGROUP BY Rule, Kind, Severity ORDER BY Findings DESC LIMIT 500",
    )
    by_kind = bars(
        "Findings by kind",
        "Findings that are warnings or worse.",
        "short",
        over_time(FINDINGS.time, "kind", "count()", FINDINGS.rows(RAISED)),
        links.runs(by="finding", value=links.SERIES),
        span=8,
    )
    by_level = bars(
        "Runs by risk",
        "A run's risk is its highest step's: low below 30, medium below 60, high below 90.",
        "short",
        over_time(RUNS.time, RISK_LEVEL, "count()", RUNS.rows()),
        links.runs(order="riskiest"),
        span=8,
    )
    return board(
        "risk",
        "Risk, loops and anomalies",
        "What the detectors found, and in which runs.",
        {
            "": [
                *(number(it) for it in (m.FLAGGED, m.RISKY, m.LOOPING, m.SILENT, m.UNASSESSED)),
                number(WASTED, FINDINGS.rows("kind = 'loop'")),
                by_kind,
                by_level,
                compared(m.FLAGGED, stacked=True, span=8),
            ],
            "Latest findings": [
                latest(
                    "Risky steps",
                    "Dangerous actions, leaked secrets, prompt injections and hijacked runs.",
                    "kind IN ('risk', 'secret', 'injection', 'hijack')",
                ),
                latest("Loops", "Runs that repeated themselves without progress.", "kind = 'loop'"),
                latest(
                    "Silent failures and anomalies",
                    "Failures reported as successes, budgets overrun, outliers and the rest.",
                    "kind NOT IN ('risk', 'secret', 'injection', 'hijack', 'loop')",
                ),
            ],
            "Rules": [rules],
        },
        [compare()],
    )
