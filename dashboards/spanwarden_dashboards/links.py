"""Where a click leads: from a number to its runs, from a run to its trace, from a step to logs."""

from grafana_foundation_sdk.builders.dashboard import DashboardLink

from .selections import NARROWINGS, SHOWN
from .sql import LABELS, TYPED_LABELS

EVERY_LABEL = (*LABELS, *TYPED_LABELS)
WHOLE_RANGE = "${__url_time_range}"
# The interval of the point that was clicked, as `charts.point` sends it.
CLICKED_INTERVAL = "time=${__value.time}&time.window=${__field.labels.Window}"
COMPARED = "${compare:percentencode}"
SERIES = "${__field.labels.Series:percentencode}"
OWN_CELL = "${__value.raw:percentencode}"


def cell(column: str) -> str:
    """A column's text, as it is shown, in the row that was clicked."""
    return f"${{__data.fields.{column}:percentencode}}"


def dashboard(
    title: str,
    name: str,
    variables: dict[str, str],
    kept: tuple[str, ...] = EVERY_LABEL,
    time: str = WHOLE_RANGE,
) -> DashboardLink:
    query = [time, *(f"${{{it}:queryparam}}" for it in ("datasource", *kept))]
    query += [f"var-{key}={value}" for key, value in variables.items()]
    return DashboardLink(title).url(f"/d/spanwarden-{name}?{'&'.join(query)}")


def runs(
    show: str = "all",
    order: str = "newest",
    by: str = "agent",
    value: str = "",
    kept: tuple[str, ...] = EVERY_LABEL,
) -> DashboardLink:
    """`kept` are the variables that the figure obeys. A point of a chart lists its interval."""
    if show not in SHOWN or by not in (*NARROWINGS, COMPARED):
        raise ValueError(f"the Runs dashboard cannot show {show} by {by}")
    variables = {"show": show, "order": order, "by": by, "value": value}
    time = CLICKED_INTERVAL if value == SERIES else WHOLE_RANGE
    return dashboard("Show these runs", "runs", variables, kept, time)


def run(trace: str, span: str = "", title: str = "Open this run") -> DashboardLink:
    return dashboard(title, "run", {"trace": trace, "span": span})


def console(title: str, path: str) -> DashboardLink:
    return DashboardLink(title).url("${console:raw}" + path).target_blank(True)
