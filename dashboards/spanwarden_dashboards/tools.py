"""Tools and models, counted call by call."""

from dataclasses import dataclass, replace

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models.dashboard import Panel

from . import colors, links
from . import measures as m
from .board import board
from .measures import Measure
from .panels import over_time
from .selections import MODEL_CALL, STEP_ERROR, STEP_MODEL, STEP_NAME, TOOL_CALL
from .sql import STEPS, ratio
from .tables import Column, identifier, listing, measured, prose

CALLS = Measure("Calls", "count()", "short", "Calls made.", adds_up=True)
FAILURES = Measure(
    "Failure rate",
    "avg(error)",
    "percentunit",
    "The share that failed.",
    colors=colors.LOW_IS_GOOD,
    decimals=1,
)
TOOL_FAILURES = replace(FAILURES, by="failed_tool")
MODEL_FAILURES = replace(FAILURES, by="failed_model")
COST = replace(m.COST, by="priced_model")
MEAN = Measure("Mean", "avg(duration_ms)", "ms", "The mean duration.", order="slowest")
MEDIAN = Measure("Median", "quantileExact(0.5)(duration_ms)", "ms", "", order="slowest")
P95 = Measure(
    "p95",
    "quantileExact(0.95)(duration_ms)",
    "ms",
    "One call in twenty took longer.",
    order="slowest",
)
RISK = Measure("Highest risk", "max(risk)", "none", "", order="riskiest", colors=colors.RISK)
RESULT = Measure("Mean result", "avg(result_bytes)", "bytes", "", order="tokens")
INPUT = Measure("Input tokens", "sum(input_tokens)", "short", "", order="tokens")
OUTPUT = Measure("Output tokens", "sum(output_tokens)", "short", "", order="tokens")
CACHED = Measure(
    "Cached input",
    ratio("sum(cached_input_tokens)", "sum(input_tokens)"),
    "percentunit",
    "The share of input tokens read from the provider's cache.",
    order="tokens",
)


@dataclass(frozen=True)
class Called:
    """What steps call: tools or models."""

    noun: str
    by: str
    column: str
    rows: str

    def table(self, *measures: Measure, height: int) -> Builder[Panel]:
        name = links.cell("Name")
        return listing(
            f"{self.noun.capitalize()}s",
            f"Each {self.noun}, the busiest first.",
            [
                Column("Name", self.column, link=links.runs(by=self.by, value=name), width=300),
                *(measured(measure, self.by, name) for measure in measures),
            ],
            f"{self.rows}\nGROUP BY Name ORDER BY Calls DESC, Name LIMIT 500",
            height=height,
        )

    def chart(self, measure: Measure) -> Builder[Panel]:
        link = links.runs(measure.show, measure.order, measure.by or self.by, links.SERIES)
        title = f"{measure.name} by {self.noun}"
        return over_time(title, measure, STEPS, self.column, self.rows, link, span=8).height(9)


def build() -> Dashboard:
    tools = Called("tool", "tool", STEP_NAME, STEPS.rows(TOOL_CALL))
    models = Called("model", "called_model", STEP_MODEL, STEPS.rows(MODEL_CALL))
    errors = listing(
        "Commonest errors",
        "Failed steps of any kind, by their error's type, with the latest message and its run.",
        [
            Column("Step", "name", width=220),
            Column("Type", "error_type", width=200),
            Column(
                "Count", "count()", "short", links.runs(by="failed_step", value=links.cell("Id"))
            ),
            prose("Latest", "argMax(error_message, run_start_time)"),
            identifier("Run", "argMax(trace_id, run_start_time)"),
            Column("Id", f"any({STEP_ERROR})", hidden=True),
        ],
        f"{STEPS.rows('error')}\nGROUP BY Step, Type ORDER BY Count DESC LIMIT 100",
    )
    usage = (INPUT, CACHED, OUTPUT, COST)
    return board(
        "tools",
        "Tools and models",
        "Calls, failures, latency, tokens and cost for each tool and each model.",
        {
            "Tools": [
                tools.table(CALLS, TOOL_FAILURES, MEAN, MEDIAN, P95, RESULT, RISK, height=10),
                *map(tools.chart, (CALLS, TOOL_FAILURES, P95)),
            ],
            "Models": [
                models.table(CALLS, MODEL_FAILURES, MEAN, MEDIAN, P95, *usage, height=7),
                *map(models.chart, (CALLS, MODEL_FAILURES, P95, m.TOKENS, CACHED, COST)),
            ],
            "Errors": [errors],
        },
    )
