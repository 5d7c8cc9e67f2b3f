"""What the detectors found: risky steps, loops, silent failures and anomalies."""

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import colors, links
from . import measures as m
from .board import board, compare
from .measures import Measure
from .panels import compared, counted, number, over_time
from .selections import RAISED, RISK_LEVEL
from .sql import FINDINGS, RUNS
from .tables import Column, agent, identifier, listing, moment, prose

WASTED = Measure(
    "Cost of loops",
    "sum(wasted_cost_usd)",
    "currencyUSD",
    "What the repeated steps of loops cost, where prices are known.",
    adds_up=True,
)


def latest(title: str, description: str, kinds: str) -> table.Panel:
    return listing(
        title,
        description,
        [
            moment("Time", "time"),
            identifier("Run", "trace_id"),
            agent(),
            Column("Severity", "severity", words=colors.SEVERITIES, width=85),
            Column("Rule", "rule", link=links.runs(by="rule", value=links.OWN_CELL), width=230),
            Column("Step", "step_name", width=130),
            prose("Finding", "message"),
            Column("Evidence", "evidence", width=290, wraps=True),
        ],
        f"{FINDINGS.rows(RAISED, kinds)}\nORDER BY time DESC LIMIT 200",
        height=11,
    )


def build() -> Dashboard:
    of_rule = links.runs(by="rule", value=links.cell("Rule"))
    gravity = f"indexOf({list(colors.SEVERITIES)}, severity)"
    rules = listing(
        "Rules",
        "Each rule that fired, informational ones included: start here to tune a noisy one.",
        [
            Column("Rule", "rule", link=of_rule, width=300),
            Column("Kind", "any(kind)"),
            Column("Gravest", f"argMax(severity, {gravity})", words=colors.SEVERITIES, width=100),
            Column("Findings", "count()", "short", of_rule),
            Column("Runs", "uniqExact(trace_id)", "short", of_rule),
            Column("Highest risk", "max(risk)", "none", colors=colors.RISK, absent="-"),
            Column("Wasted tokens", "sum(wasted_tokens)", "short"),
            moment("Latest", "max(time)"),
        ],
        f"{FINDINGS.rows()}\nGROUP BY Rule ORDER BY Findings DESC LIMIT 500",
    )
    by_kind = over_time(
        "Findings by kind",
        counted("Findings that are warnings or worse."),
        FINDINGS,
        "kind",
        FINDINGS.rows(RAISED),
        links.runs(by="finding", value=links.SERIES),
        span=8,
        words=colors.FINDING_KINDS,
    )
    by_level = over_time(
        "Runs by risk",
        counted("A run's risk is its highest step's: medium from 30, high 60, critical 90."),
        RUNS,
        RISK_LEVEL,
        RUNS.rows(),
        links.runs(order="riskiest", by="risk_level", value=links.SERIES),
        span=8,
        words=colors.RISK_LEVELS,
    )
    loops = FINDINGS.rows("kind = 'loop'", RAISED)
    looping = links.runs(order="costliest", by="finding", value="loop")
    return board(
        "risk",
        "Risk, loops and anomalies",
        "What the detectors found, and in which runs.",
        {
            "": [
                *(number(it) for it in (m.FLAGGED, m.RISKY, m.LOOPING, m.SILENT, m.UNASSESSED)),
                number(WASTED, loops, FINDINGS.time, link=looping),
                by_kind,
                by_level,
                compared(m.FLAGGED, span=8),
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
