"""Where a click leads: from a number to its runs, from a run to its trace, from a span to logs."""

from grafana_foundation_sdk.builders.dashboard import DashboardLink

from .sql import LABELS, TYPED_LABELS

SHARED = "&".join(
    ["${__url_time_range}"]
    + [f"${{{name}:queryparam}}" for name in ("datasource", *LABELS, *TYPED_LABELS)]
)
COMPARED = "${compare:percentencode}"
SERIES = "${__field.labels.Series:percentencode}"


def cell(column: str) -> str:
    """A column's value in the row that was clicked."""
    return f"${{__data.fields.{column}:percentencode}}"


def dashboard(title: str, name: str, **variables: str) -> DashboardLink:
    query = "".join(f"&var-{key}={value}" for key, value in variables.items())
    return DashboardLink(title).url(f"/d/spanwarden-{name}?{SHARED}{query}")


def runs(
    show: str = "all", order: str = "newest", by: str = "agent", value: str = ""
) -> DashboardLink:
    return dashboard("Show these runs", "runs", show=show, order=order, by=by, value=value)


def run(trace: str, span: str = "", title: str = "Open this run") -> DashboardLink:
    return dashboard(title, "run", trace=trace, span=span)


def console(title: str, path: str) -> DashboardLink:
    return DashboardLink(title).url("${console:raw}" + path).target_blank(True)
