"""SQL that the dashboards share: variables as values, and the runs that they select."""

from dataclasses import dataclass

LABELS = ("agent", "version", "prompt_version", "model", "environment")
TYPED_LABELS = ("tenant", "user")
MAX_SERIES = 20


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


@dataclass(frozen=True)
class View:
    """A view whose rows belong to runs. A row counts at the time that its run started."""

    name: str
    time: str
    model: str = "model"

    def column(self, label: str) -> str:
        return self.model if label == "model" else label

    def labelled(self) -> str:
        chosen = [one_of(self.column(label), label) for label in LABELS]
        chosen += [f"({typed(label)} = '' OR {label} = {typed(label)})" for label in TYPED_LABELS]
        return "\n  AND ".join(chosen)

    def rows(self, *conditions: str) -> str:
        """FROM and WHERE, for what the time range and the shared variables select."""
        where = "\n  AND ".join([f"$__timeFilter({self.time})", self.labelled(), *conditions])
        return f"FROM spanwarden.{self.name}\nWHERE {where}"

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
STEPS = View("steps", "run_start_time", model="run_model")
FINDINGS = View("findings", "run_start_time")

UNFILTERED = " AND ".join(
    [f"$__conditionalAll(0, ${label})" for label in LABELS]
    + [f"{typed(label)} = ''" for label in TYPED_LABELS]
)


def of_selected_runs(column: str, run_column: str) -> str:
    """For rows without a run's labels. With no filter set, rows of no run are kept too."""
    runs = f"""SELECT {run_column} FROM spanwarden.runs
WHERE NOT ({UNFILTERED}) AND start_time BETWEEN $__fromTime - INTERVAL 1 DAY AND $__toTime
  AND {RUNS.labelled()}"""
    return f"(({UNFILTERED}) OR {column} IN ({runs}))"


def over_time(time: str, series: str, value: str, rows: str) -> str:
    """One line for each of the `MAX_SERIES` commonest values of `series`."""
    return f"""SELECT Time, Series, Value FROM (
SELECT $__timeInterval({time}) AS Time, {series} AS Series, {value} AS Value,
  sum(count()) OVER (PARTITION BY Series) AS weight
{rows}
GROUP BY Time, Series)
QUALIFY dense_rank() OVER (ORDER BY weight DESC, Series) <= {MAX_SERIES}
ORDER BY Time"""
