"""Each figure once: its SQL, unit and meaning, and the runs behind it."""

from dataclasses import dataclass

from .colors import HIGH_IS_GOOD, LOW_IS_GOOD, NONE_IS_BETTER, NONE_IS_GOOD, PLAIN, Colors
from .selections import FINISHED, SHOWN
from .sql import ratio


@dataclass(frozen=True)
class Measure:
    name: str
    sql: str
    unit: str
    description: str
    show: str = "all"
    order: str = "newest"
    colors: Colors = PLAIN
    adds_up: bool = False
    """An amount, which is drawn as bars. Shares, means and percentiles are lines."""
    by: str = ""
    """The narrowing that gives its runs, where that is not the one of its row or series."""
    heading: str = ""
    """A shorter name, for a table."""
    decimals: int | None = None


def share(name: str, show: str, description: str, colors: Colors) -> Measure:
    sql = ratio(f"countIf({SHOWN[show]})", f"countIf({FINISHED})")
    return Measure(name, sql, "percentunit", description, show, colors=colors, decimals=1)


def tally(name: str, show: str, description: str, colors: Colors = NONE_IS_GOOD) -> Measure:
    sql = f"countIf({SHOWN[show]})"
    return Measure(name, sql, "short", description, show, colors=colors, adds_up=True)


def latency(name: str, function: str, description: str) -> Measure:
    sql = f"ifNotFinite({function}(duration_ms, {FINISHED}), NULL)"
    return Measure(name, sql, "ms", description, "finished", "slowest", heading=name.split()[0])


RUN_COUNT = Measure(
    "Runs", "count()", "short", "Runs that started in the time range.", adds_up=True
)
SUCCESS = share(
    "Reported success",
    "success",
    "The share of finished runs that the agent itself reported as a success.",
    HIGH_IS_GOOD,
)
HEALTHY = share(
    "Healthy",
    "healthy",
    "The share of finished runs with a health of 0.8 or more, whatever the agent reported.",
    HIGH_IS_GOOD,
)
UNHEALTHY_SUCCESS = tally(
    "Success, yet unhealthy",
    "unhealthy_success",
    "Runs reported as a success whose health is below 0.8. Look at these first.",
)
MEAN = latency("Mean latency", "avgIf", "The mean duration of finished runs.")
MEDIAN = latency("Median latency", "quantileExactIf(0.5)", "Half of finished runs took less.")
P95 = latency("p95 latency", "quantileExactIf(0.95)", "One finished run in twenty took longer.")
TOKENS = Measure(
    "Tokens",
    "sum(input_tokens + output_tokens)",
    "short",
    "Input and output tokens, cached and reasoning ones included.",
    order="tokens",
    adds_up=True,
)
TOKENS_A_RUN = Measure(
    "Tokens a run",
    "avg(input_tokens + output_tokens)",
    "short",
    "The mean of input and output tokens.",
    order="tokens",
)
COST = Measure(
    "Cost",
    "sum(cost_usd)",
    "currencyUSD",
    "The cost of the calls that have a known price: at least this much was spent.",
    "priced",
    "costliest",
    adds_up=True,
)
COST_A_RUN = Measure(
    "Cost a run",
    "avg(cost_usd)",
    "currencyUSD",
    "The mean cost of a run, counting the calls that have a known price.",
    "priced",
    "costliest",
)
UNPRICED = tally(
    "Runs without a price",
    "unpriced",
    "Runs with calls that no cost includes. Add their models under `prices` in the config.",
    PLAIN,
)
TOOL_FAILURES = Measure(
    "Tool failure rate",
    ratio("sum(tool_errors)", "sum(tool_calls)"),
    "percentunit",
    "The share of tool calls that failed.",
    "tool_errors",
    colors=LOW_IS_GOOD,
    decimals=1,
)
STEPS_A_RUN = Measure(
    "Steps a run",
    f"ifNotFinite(avgIf(step_count, {FINISHED}), NULL)",
    "short",
    "The mean number of steps in a finished run.",
    "finished",
    decimals=1,
)
RISKY = tally("Risky runs", "risky", "Runs with a step whose risk is 60 or more.")
LOOPING = tally("Looping runs", "looping", "Runs that went in circles.")
SILENT = tally(
    "Silent failures", "silent_failure", "Runs with a failure that was not reported as one."
)
FLAGGED = tally("Flagged runs", "flagged", "Runs with a finding that is a warning or worse.")
UNASSESSED = tally(
    "Not assessed",
    "unassessed",
    "Runs with steps whose arguments or results were not exported. Not seen is not safe: "
    "`spanwarden doctor` names the setting that exports them.",
    NONE_IS_BETTER,
)
