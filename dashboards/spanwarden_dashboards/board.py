"""What every dashboard has: its variables, its marks in time, and the way to the others."""

from collections.abc import Iterable, Sequence

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.models import dashboard as model

from .panels import PLUGIN, SOURCE, Query
from .sql import LABELS, RUNS, TYPED_LABELS, as_option, one_of

TAG = "spanwarden"
MAX_OPTIONS = 1000
# How far before the time range a version is sought, to know that it is not new. Spans a weekend.
DAYS_OF_VERSIONS = 3

Variable = Builder[model.VariableModel]
Sections = dict[str, Sequence[Builder[model.Panel]]]


def option(value: str) -> model.VariableOption:
    return model.VariableOption(text=value, value=value)


def label_of(name: str) -> str:
    return name.replace("_", " ").capitalize()


def queried(name: str, sql: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .label(label_of(name))
        .datasource(SOURCE)
        .query({"editorType": "sql", "rawSql": sql})
        .refresh(model.VariableRefresh.ON_TIME_RANGE_CHANGED)
    )


def several(name: str, rows: str) -> dashboard.QueryVariable:
    """Any number of a column's values, for `sql.one_of`."""
    sql = f"SELECT DISTINCT {as_option(name)} AS Name {rows} AND {name} != ''"
    everything = model.VariableOption(text=["All"], value=["$__all"])
    variable = queried(name, f"{sql} ORDER BY Name LIMIT {MAX_OPTIONS}")
    return variable.multi(True).include_all(True).current(everything)


def choice(name: str, label: str, values: Iterable[str]) -> dashboard.CustomVariable:
    names = list(values)
    variable = dashboard.CustomVariable(name).label(label).values(",".join(names))
    return variable.options([option(it) for it in names]).current(option(names[0]))


def textbox(name: str, label: str, description: str) -> dashboard.TextBoxVariable:
    variable = dashboard.TextBoxVariable(name).label(label).description(description)
    return variable.default_value("").current(option(""))


def compare() -> dashboard.CustomVariable:
    return choice("compare", "Compare by", RUNS.dimensions())


def run_variables() -> list[Variable]:
    in_range = RUNS.during()
    of_agents = f"{in_range} AND {one_of('agent', 'agent')}"
    return [
        *(several(name, in_range if name == "agent" else of_agents) for name in LABELS),
        *(textbox(name, label_of(name), "An exact id; empty for all.") for name in TYPED_LABELS),
    ]


def marks(name: str, color: str, sql: str) -> dashboard.AnnotationQuery:
    """`sql` gives time, text and tags."""
    query = Query(sql, ref_id="Anno")
    return dashboard.AnnotationQuery().name(name).datasource(SOURCE).icon_color(color).target(query)


def as_html(text: str) -> str:
    """Grafana renders an annotation's text as HTML."""
    return f"encodeXMLComponent({text})"


DEPLOYMENTS = f"""SELECT time, {as_html("concat(agent, ': ', what, ' ', name, ', after ', previous)")} AS text, 'deployment' AS tags
FROM (
  SELECT agent, label.1 AS what, label.2 AS name, min(first) AS time,
    lagInFrame(name) OVER (PARTITION BY agent, what ORDER BY time) AS previous
  FROM (
    SELECT agent, version, prompt_version, min(start_time) AS first
    {RUNS.during(f"$__fromTime - INTERVAL {DAYS_OF_VERSIONS} DAY")}
      AND {one_of("agent", "agent")} AND {one_of("environment", "environment")}
    GROUP BY ALL
  )
  ARRAY JOIN [('version', version::String), ('prompt', prompt_version::String)] AS label
  WHERE name != ''
  GROUP BY agent, what, name
)
WHERE previous != '' AND time >= $__fromTime
ORDER BY time DESC
LIMIT 200"""  # noqa: E501

# An alert about no agent in particular concerns every agent.
ALERTS = f"""FROM spanwarden.alerts
WHERE (agent = '' OR {one_of("agent", "agent")})
  AND started_at <= $__toTime AND ifNull(resolved_at >= $__fromTime, true)"""

FIRED = f"""SELECT assumeNotNull(fired_at) AS time, {as_html("summary")} AS text,
  concat(severity, ',', rule) AS tags
{ALERTS} AND $__timeFilter(fired_at)
ORDER BY time DESC
LIMIT 200"""


def board(
    name: str,
    title: str,
    description: str,
    sections: Sections,
    variables: Sequence[Variable] = (),
) -> dashboard.Dashboard:
    """A dashboard about runs, with the variables that all of those share."""
    built = bare_board(name, title, description, sections, [*run_variables(), *variables])
    built.annotation(marks("Deployments", "blue", DEPLOYMENTS))
    return built.annotation(marks("Alerts", "red", FIRED))


def bare_board(
    name: str, title: str, description: str, sections: Sections, variables: Sequence[Variable]
) -> dashboard.Dashboard:
    """A section with an empty title has no heading."""
    others = dashboard.DashboardLink("Spanwarden").type(model.DashboardLinkType.DASHBOARDS)
    source = dashboard.DatasourceVariable("datasource").label("Data source").type(PLUGIN)
    # The collector sets both of these when it hands the dashboard out.
    console = dashboard.ConstantVariable("console").value("http://127.0.0.1:4320")
    built = (
        dashboard.Dashboard(f"Spanwarden: {title}")
        .uid(f"spanwarden-{name}")
        .description(description)
        .tags([TAG])
        .readonly()
        .tooltip(model.DashboardCursorSync.CROSSHAIR)
        .time("now-24h", "now")
        .refresh("1m")
        .variables([source, console, *variables])
        .link(others.tags([TAG]).as_dropdown(True).include_vars(True).keep_time(True))
    )
    for heading, panels in sections.items():
        if heading:
            built.with_row(dashboard.Row(heading))
        for panel in panels:
            built.with_panel(panel)
    for number, placed in enumerate(built.build().panels or [], start=1):
        placed.id_val = number
    return built
