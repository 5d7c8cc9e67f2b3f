"""SQL that the dashboards share: variables as values, and the runs that they select."""

import re
from dataclasses import dataclass

LABELS = ("agent", "version", "prompt_version", "model", "environment")
TYPED_LABELS = ("tenant", "user")


def typed(variable: str) -> str:
    """A single-valued variable as a string. Grafana's SQL formats leave backslashes unescaped."""
    return f"decodeURLComponent('${{{variable}:percentencode}}')"


def as_option(column: str) -> str:
    """A value for `one_of`, with the escaping that Grafana's `sqlstring` leaves out."""
    return rf"replaceAll({column}, '\\', '\\\\')"


def one_of(column: str, variable: str) -> str:
    return f"$__conditionalAll({column} IN (${{{variable}:sqlstring}}), ${variable})"


def choose(variable: str, choices: dict[str, str]) -> str:
    """The expression that a variable names, else the first. No variable's text becomes SQL."""
    default, *others = choices
    branches = "".join(f"{typed(variable)} = '{name}', {choices[name]}, " for name in others)
    return f"multiIf({branches}{choices[default]})"


def or_none(column: str) -> str:
    return f"if({column} = '', '(none)', {column})"


def ratio(part: str, whole: str) -> str:
    return f"{part} / nullIf({whole}, 0)"


def first_day(start: str = "$__fromTime") -> str:
    """The earliest partition with rows from `start` on. The day to spare is for a clock's error."""
    return f"toString(toYYYYMMDD({start} - INTERVAL 1 DAY))"


def within(time: str, start: str = "$__fromTime") -> str:
    """The end is left out, so that no row is in two intervals of a chart."""
    return f"{time} >= {start} AND {time} < $__toTime AND arrival_day >= {first_day(start)}"


@dataclass(frozen=True)
class View:
    """A view whose rows belong to runs. A row counts at the time that its run started."""

    name: str
    time: str
    model: str = "model"
    arrays: tuple[str, ...] = ()
    """Those to unfold into rows. `lean` drops the ones that a query does not name."""
    run: str = "trace_id"
    only: str = ""

    def during(self, start: str = "$__fromTime") -> str:
        """FROM and WHERE, for the time range alone."""
        joined = f" ARRAY JOIN {', '.join(self.arrays)}" if self.arrays else ""
        where = within(self.time, start) + (f" AND {self.only}" if self.only else "")
        return f"FROM spanwarden.{self.name}{joined}\nWHERE {where}"

    def column(self, label: str) -> str:
        return self.model if label == "model" else label

    def labelled(self) -> str:
        chosen = [one_of(self.column(label), label) for label in LABELS]
        chosen += [f"({typed(label)} = '' OR {label} = {typed(label)})" for label in TYPED_LABELS]
        return "\n  AND ".join(chosen)

    def rows(self, *conditions: str) -> str:
        """FROM and WHERE, for what the time range and the shared variables select."""
        return "\n  AND ".join([self.during(), self.labelled(), *conditions])

    def dimensions(self) -> dict[str, str]:
        """What runs are compared by. Two agents may both have a version 1.0."""
        return {
            "agent": "agent",
            "version": f"concat(agent, ' ', {or_none('version')})",
            "prompt_version": f"concat(agent, ' ', {or_none('prompt_version')})",
            "model": or_none(self.model),
            "environment": or_none("environment"),
            "tenant": or_none("tenant"),
        }

    def compared(self) -> str:
        return choose("compare", self.dimensions())


RUNS = View("runs", "start_time")
STEPS = View(
    "step_arrays",
    "run_start_time",
    model="run_model",
    arrays=(
        *("kind", "name", "span_id", "start_time", "duration_ms", "risk", "result_bytes"),
        *("error", "error_type", "error_message"),
        *("model", "input_tokens", "cached_input_tokens", "output_tokens", "cost_usd"),
    ),
)
FINDINGS = View(
    "finding_arrays",
    "run_start_time",
    arrays=(
        *("kind", "rule", "severity", "risk", "time", "step_name", "evidence", "message"),
        *("wasted_tokens", "wasted_cost_usd"),
    ),
)
ERRORS = View("errors", "run_start_time")
EVALUATIONS = View("evaluations", "run_start_time")
PATHS = View("run_paths", "start_time")
# The gate's own answers, each at its own time. A held call has a second row, for its outcome.
DECISIONS = View("decisions", "time", run="run_id", only="decided_by = 'gate' AND tool != ''")

UNFILTERED = " AND ".join(
    [f"$__conditionalAll(0, ${label})" for label in LABELS]
    + [f"{typed(label)} = ''" for label in TYPED_LABELS]
)


def lean(sql: str) -> str:
    """Joins only the arrays that the query names, since ClickHouse may read all that are joined."""
    joins = re.compile(r"(?<=_arrays ARRAY JOIN ).*")
    named = set(re.findall(r"\w+", joins.sub("", sql))) | {"kind"}
    return joins.sub(lambda it: ", ".join(name for name in it[0].split(", ") if name in named), sql)


def of_selected_runs(column: str, run_column: str) -> str:
    """For rows without a run's labels. With no filter set, rows of no run are kept too."""
    runs = f"""SELECT {run_column} {RUNS.during("$__fromTime - INTERVAL 1 DAY")}
  AND NOT ({UNFILTERED}) AND {RUNS.labelled()}"""
    return f"(({UNFILTERED}) OR {column} IN ({runs}))"
