"""The gate's decisions, and the calls that it held for a person."""

from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import links
from . import measures as m
from .board import board
from .measures import Measure
from .panels import Column, bars, listing, number
from .sql import first_day, one_of, over_time

VERDICTS = {"allow": "green", "hold": "orange", "deny": "red"}
# The gate is asked before a run is stored, so it knows no label but the agent.
OF_AGENTS = one_of("agent", "agent")
DECISIONS = f"""FROM spanwarden.decisions
WHERE $__timeFilter(time) AND arrival_day >= {first_day()} AND {OF_AGENTS}"""
# A held call has a second entry, for its outcome.
ANSWERS = f"{DECISIONS} AND decided_by = 'gate' AND tool != ''"
HOLDS = f"FROM spanwarden.holds WHERE $__timeFilter(created_at) AND {OF_AGENTS}"
STOPPED = "(decision != 'allow' OR would IN ('hold', 'deny'))"
WAITED = "dateDiff('millisecond', created_at, decided_at)"

ANSWERED = (
    Measure("Calls", "count()", "short", "Tool calls that the gate was asked about."),
    Measure("Held", "countIf(decision = 'hold')", "short", "Calls held for a person."),
    Measure("Denied", "countIf(decision = 'deny')", "short", "Calls that the gate denied itself."),
    Measure(
        "Would have stopped",
        "countIf(decision = 'allow' AND would IN ('hold', 'deny'))",
        "short",
        "Calls allowed only because the agent is in `observe` mode.",
    ),
)
HELD = (
    Measure(
        "Waiting",
        "countIf(decision = 'hold')",
        "short",
        "Held calls that nobody has decided yet.",
        colors=((None, "green"), (1, "orange")),
    ),
    Measure(
        "Median wait",
        f"toFloat64(quantileExact(0.5)({WAITED}))",
        "ms",
        "How long held calls waited for a decision or their time-out.",
    ),
)


def build() -> Dashboard:
    approvals = links.console("Open the approvals", "/approvals")
    run = Column("Run", "run_id", link=links.run(links.cell("Run")), width=120)
    rules = listing(
        "Rules that stop calls",
        "The rules behind holds and denials, those of `observe` mode included.",
        [
            Column("Rule", "arrayJoin(arrayDistinct(rules))"),
            Column("Calls", "count()", "short", width=90),
            Column("Run", "argMax(run_id, time)", link=run.link, width=120),
        ],
        f"{ANSWERS} AND {STOPPED}\nGROUP BY Rule ORDER BY Calls DESC LIMIT 100",
        span=12,
        height=8,
    )
    holds = listing(
        "Holds",
        "The latest held calls, those still waiting first.",
        [
            Column("Time", "created_at", width=170),
            Column(
                "Hold",
                "hold_id",
                link=links.console("Decide", f"/approvals/{links.cell('Hold')}"),
                width=120,
            ),
            run,
            Column("Agent", "agent", width=160),
            Column("Tool", "tool", width=140),
            Column("Arguments", "leftUTF8(arguments, 500)"),
            Column("Risk", "risk", colors=m.RISK, width=70),
            Column("Decision", "decision", words=VERDICTS, width=90),
            Column("By", "decided_by", width=110),
            Column("Waited", f"toFloat64({WAITED})", "ms", width=100),
        ],
        f"{HOLDS}\nORDER BY decision != 'hold', created_at DESC LIMIT 200",
    )
    log = listing(
        "Decisions and orders",
        "All but the gate's plain allows: holds, denials, approvals, pauses and stops.",
        [
            Column("Time", "time", width=170),
            run,
            Column("Agent", "agent", width=160),
            Column("Tool", "tool", width=140),
            Column("Decision", "decision", words=VERDICTS, width=90),
            Column("Would", "would", words=VERDICTS, width=80),
            Column("By", "decided_by", width=110),
            Column("Reasons", "arrayStringConcat(reasons, ' ')"),
            Column("Message", "message", width=240),
        ],
        f"{DECISIONS} AND ({STOPPED} OR decided_by != 'gate')\nORDER BY time DESC LIMIT 500",
    )
    answers = bars(
        "Answers",
        "What the gate answered at once.",
        "short",
        over_time("time", "decision", "count()", ANSWERS),
        approvals,
    )
    return board(
        "gate",
        "Gate and approvals",
        "What the gate allowed, held and denied. Of the variables, only Agent applies.",
        {
            "": [
                *(number(it, ANSWERS, link=approvals) for it in ANSWERED),
                *(number(it, HOLDS, link=approvals) for it in HELD),
                answers,
                rules,
                holds,
                log,
            ]
        },
    )
