"""The kinds of panel, each with the query format that the ClickHouse plugin needs for it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Self, TypeVar

from grafana_foundation_sdk.builders import common as style
from grafana_foundation_sdk.builders import dashboard, logs, nodegraph, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model

from . import links
from .measures import PLAIN, Colors, Measure
from .sql import MAX_SERIES, RUNS, lean, over_time

PLUGIN = "grafana-clickhouse-datasource"
SOURCE = common.DataSourceRef(type_val=PLUGIN, uid="${datasource}")
SEVERITIES = {"info": "blue", "warning": "yellow", "high": "orange", "critical": "red"}

Link = dashboard.DashboardLink
AnyPanel = TypeVar(
    "AnyPanel",
    stat.Panel,
    timeseries.Panel,
    table.Panel,
    logs.Panel,
    nodegraph.Panel,
    dashboard.Panel,
)


class Format(IntEnum):
    timeseries = 0
    table = 1
    logs = 2
    traces = 3


@dataclass
class Query(Dataquery, Builder[Dataquery]):
    """The plugin's query, for which the SDK has no builder."""

    sql: str
    format: Format = Format.table
    ref_id: str = "A"

    def build(self) -> Self:
        return self

    def to_json(self) -> dict[str, object]:
        return {
            "refId": self.ref_id,
            "datasource": SOURCE,
            "editorType": "sql",
            "pluginVersion": "4.20.0",
            "format": self.format,
            "queryType": self.format.name,
            "rawSql": lean(self.sql),
        }


@dataclass(frozen=True)
class Column:
    name: str
    sql: str
    unit: str | None = None
    link: Link | None = None
    colors: Colors = PLAIN
    words: dict[str, str] | None = None
    """A colour for each of some texts."""
    width: int | None = None
    hidden: bool = False


def measured(measure: Measure, by: str, value: str) -> Column:
    """A column that leads to the runs where `by` is `value`."""
    link = links.runs(measure.show, measure.order, by, value)
    return Column(measure.name, measure.sql, measure.unit, link, measure.colors)


def select(columns: Sequence[Column], rest: str) -> str:
    return "SELECT\n" + ",\n".join(f'  {it.sql} AS "{it.name}"' for it in columns) + f"\n{rest}"


def described(panel: AnyPanel, title: str, description: str, *queries: Query) -> AnyPanel:
    return panel.title(title).description(description).datasource(SOURCE).targets(list(queries))


def thresholds(colors: Colors) -> dashboard.ThresholdsConfig:
    steps = [model.Threshold(value, color) for value, color in colors]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def number(
    measure: Measure, rows: str = RUNS.rows(), *, link: Link | None = None, span: int = 4
) -> stat.Panel:
    query = Query(f'SELECT {measure.sql} AS "{measure.name}"\n{rows}')
    return (
        described(stat.Panel(), measure.name, measure.description, query)
        .unit(measure.unit)
        .no_value("unknown")
        .thresholds(thresholds(measure.colors))
        .graph_mode(common.BigValueGraphMode.NONE)
        .reduce_options(style.ReduceDataOptions().calcs(["lastNotNull"]))
        .data_links([link or links.runs(measure.show, measure.order)])
        .span(span)
        .height(4)
    )


def lines(
    title: str, description: str, unit: str, sql: str, link: Link | None, span: int = 12
) -> timeseries.Panel:
    """`sql` gives Time, Series and Value."""
    legend = style.VizLegendOptions().show_legend(True).placement(common.LegendPlacement.BOTTOM)
    return (
        described(timeseries.Panel(), title, description, Query(sql, Format.timeseries))
        .unit(unit)
        .axis_soft_min(0)
        .display_name("${__field.labels.Series}")
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC_BY_NAME))
        .legend(legend.display_mode(common.LegendDisplayMode.LIST))
        .tooltip(style.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI))
        .show_points(common.VisibilityMode.ALWAYS)
        .point_size(4)
        # Runs are few beside requests: a point for each pixel would be noise.
        .max_data_points(60)
        .interval("30s")
        .data_links([link] if link else [])
        .span(span)
        .height(8)
    )


def bars(
    title: str, description: str, unit: str, sql: str, link: Link | None, span: int = 12
) -> timeseries.Panel:
    """For amounts that add up."""
    return (
        lines(title, description, unit, sql, link, span)
        .draw_style(common.GraphDrawStyle.BARS)
        .bar_alignment(common.BarAlignment.AFTER)
        .show_points(common.VisibilityMode.NEVER)
        .fill_opacity(70)
        .stacking(style.StackingConfig().mode(common.StackingMode.NORMAL))
    )


def compared(measure: Measure, *, stacked: bool = False, span: int = 12) -> timeseries.Panel:
    """A measure of runs over time, split as the variable `compare` says."""
    return (bars if stacked else lines)(
        f"{measure.name} by ${{compare}}",
        f"{measure.description} The {MAX_SERIES} busiest are drawn.",
        measure.unit,
        over_time(RUNS.time, RUNS.compared(), measure.sql, RUNS.rows()),
        links.runs(measure.show, measure.order, links.COMPARED, links.SERIES),
        span,
    )


def listing(
    title: str,
    description: str,
    columns: Sequence[Column],
    rest: str,
    *,
    span: int = 24,
    height: int = 9,
) -> table.Panel:
    """`rest` is the query from FROM on."""
    panel = described(table.Panel(), title, description, Query(select(columns, rest)))
    panel.unit("none").inspect(True).min_width(80).span(span).height(height)
    for column in columns:
        if settings := column_settings(column):
            values = [model.DynamicConfigValue(key, value) for key, value in settings.items()]
            panel.override_by_name(column.name, values)
    return panel


def column_settings(column: Column) -> dict[str, object]:
    settings: dict[str, object] = {}
    if column.unit:
        settings |= {"unit": column.unit, "noValue": "unknown"}
    if column.link:
        settings["links"] = [column.link.build()]
    if column.colors != PLAIN:
        settings["thresholds"] = thresholds(column.colors).build()
    if column.words:
        results = {word: model.ValueMappingResult(color=it) for word, it in column.words.items()}
        settings["thresholds"] = thresholds(PLAIN).build()
        settings["mappings"] = [model.ValueMap(options=results)]
    if "thresholds" in settings:
        settings["custom.cellOptions"] = common.TableColorTextCellOptions()
    if column.width:
        settings["custom.width"] = column.width
    if column.hidden:
        settings["custom.hidden"] = True
    return settings


def log_lines(title: str, description: str, sql: str) -> logs.Panel:
    """`sql` gives timestamp, body, level, traceID and labels."""
    panel = described(logs.Panel(), title, description, Query(sql, Format.logs))
    return panel.show_time(True).enable_log_details(True).wrap_log_message(True).span(24).height(14)
