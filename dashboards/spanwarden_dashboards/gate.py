"""The gate's decisions, and the calls that it held for a person."""

from grafana_foundation_sdk.builders import stat
from grafana_foundation_sdk.builders.dashboard import Dashboard

from . import colors, links
from .board import board
from .measures import Measure
from .panels import Link, counted, number, over_time
from .selections import ANSWERS, STOPPED
from .sql import DECISIONS, one_of, within
from .tables import Column, agent, identifier, listing, moment, prose

# The gate is asked before a run is stored, so it knows no label but the agent.
OF_AGENTS = one_of("agent", "agent")
ANSWERED = f"{DECISIONS.during()} AND {OF_AGENTS}"
LOGGED = f"FROM spanwarden.decisions WHERE {within('time')} AND {OF_AGENTS}"
HOLDS = f"FROM spanwarden.holds WHERE $__timeFilter(created_at) AND {OF_AGENTS}"
WAITED = "dateDiff('millisecond', created_at, decided_at)"

TILES = {
    "any": ("Calls", "Tool calls that the gate was asked about."),
    "hold": ("Held", "Calls held for a person."),
    "deny": ("Denied", "Calls that the gate denied itself."),
    "observed": ("Would have stopped", "Calls allowed only because of `observe` mode."),
}
HELD = (
    Measure(
        "Waiting",
        "countIf(decision = 'hold')",
        "short",
        "Held calls that nobody has decided yet.",
        colors=colors.NONE_IS_BETTER,
    ),
    Measure(
        "Median wait",
        f"toFloat64(quantileExact(0.5)({WAITED}))",
        "ms",
        "How long held calls waited for a decision or their time-out.",
    ),
)


def runs(by: str, value: str) -> Link:
    return links.runs(by=by, value=value, kept=("agent",))


def tile(answer: str) -> stat.Panel:
    name, description = TILES[answer]
    measure = Measure(name, f"countIf({ANSWERS[answer]})", "short", description, adds_up=True)
    return number(measure, ANSWERED, DECISIONS.time, link=runs("gate_answer", answer))


def build() -> Dashboard:
    approvals = links.console("Open the approvals", "/approvals")
    run = identifier("Run", "run_id")
    rules = listing(
        "Rules that stop calls",
        "The rules behind holds and denials, those of `observe` mode included.",
        [
            Column("Rule", "arrayJoin(arrayDistinct(rules))"),
            Column("Calls", "count()", "short", runs("gate_rule", links.cell("Rule"))),
            identifier("Latest run", "argMax(run_id, time)"),
        ],
        f"{ANSWERED} AND {STOPPED}\nGROUP BY Rule ORDER BY Calls DESC LIMIT 100",
        span=12,
        height=8,
    )
    holds = listing(
        "Holds",
        "The latest held calls, those still waiting first.",
        [
            moment("Time", "created_at"),
            identifier("Hold", "hold_id", links.console("Decide", f"/approvals/{links.OWN_CELL}")),
            run,
            agent(),
            Column("Tool", "tool", width=140),
            Column("Arguments", "leftUTF8(arguments, 2000)"),
            Column("Risk", "risk", "none", colors=colors.RISK, width=85),
            Column("Decision", "decision", words=colors.DECISIONS, width=90),
            Column("By", "decided_by", width=110),
            Column("Waited", f"toFloat64({WAITED})", "ms", width=100, absent="-"),
        ],
        f"{HOLDS}\nORDER BY decision != 'hold', created_at DESC LIMIT 200",
    )
    log = listing(
        "Decisions and orders",
        "All but the gate's plain allows: holds, denials, approvals, pauses and stops.",
        [
            moment("Time", "time"),
            run,
            agent(),
            Column("Tool", "tool", width=140),
            Column("Decision", "decision", words=colors.DECISIONS, width=90),
            Column("Would", "would", words=colors.DECISIONS, width=80),
            Column("By", "decided_by", width=110),
            prose("Reasons", "arrayStringConcat(reasons, ' ')"),
            Column("Message", "message", width=240, wraps=True),
        ],
        f"{LOGGED} AND ({STOPPED} OR decided_by != 'gate')\nORDER BY time DESC LIMIT 500",
    )
    answers = over_time(
        "Answers",
        counted("What the gate answered at once."),
        DECISIONS,
        "decision",
        ANSWERED,
        runs("gate_answer", links.SERIES),
        words=colors.DECISIONS,
    )
    return board(
        "gate",
        "Gate and approvals",
        "What the gate allowed, held and denied. Of the variables, only Agent applies.",
        {
            "": [
                *map(tile, TILES),
                *(number(it, HOLDS, None, link=approvals) for it in HELD),
                answers,
                rules,
                holds,
                log,
            ]
        },
    )
