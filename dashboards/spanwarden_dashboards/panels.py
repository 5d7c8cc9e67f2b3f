"""The kinds of panel, each with the query format that the ClickHouse plugin needs for it."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Self, TypeVar

from grafana_foundation_sdk.builders import common as style
from grafana_foundation_sdk.builders import dashboard, logs, nodegraph, stat, table, timeseries
from grafana_foundation_sdk.cog.builder import Builder
from grafana_foundation_sdk.cog.variants import Dataquery
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model

from . import charts, links
from .colors import HIGH_IS_GOOD, Colors, Words
from .measures import Measure
from .sql import RUNS, STEPS, View, lean

PLUGIN = "grafana-clickhouse-datasource"
SOURCE = common.DataSourceRef(type_val=PLUGIN, uid="${datasource}")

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


def described(panel: AnyPanel, title: str, description: str, *queries: Query) -> AnyPanel:
    return panel.title(title).description(description).datasource(SOURCE).targets(list(queries))


def thresholds(colors: Colors) -> dashboard.ThresholdsConfig:
    steps = [model.Threshold(value, color) for value, color in colors]
    return dashboard.ThresholdsConfig().mode(model.ThresholdsMode.ABSOLUTE).steps(steps)


def number(
    measure: Measure,
    rows: str = RUNS.rows(),
    time: str | None = RUNS.time,
    *,
    link: Link | None = None,
    span: int = 4,
) -> stat.Panel:
    """A tile, with its trend over `time`. A figure about the present has none."""
    sql = f'SELECT {measure.sql} AS "{measure.name}"\n{rows}'
    if time:
        sql = charts.with_trend(time, measure.name, measure.sql, rows, adds_up=measure.adds_up)
    panel = (
        described(stat.Panel(), measure.name, measure.description, Query(sql))
        .unit(measure.unit)
        .min(0)
        .no_value("unknown")
        .thresholds(thresholds(measure.colors))
        .graph_mode(common.BigValueGraphMode.AREA if time else common.BigValueGraphMode.NONE)
        .text(style.VizTextDisplayOptions().value_size(36).title_size(1))
        # Only a tall, stacked tile that has a name puts its number above the trend.
        .display_name("\N{NO-BREAK SPACE}")
        .text_mode(common.BigValueTextMode.VALUE_AND_NAME)
        .wide_layout(False)
        .reduce_options(style.ReduceDataOptions().calcs(["first"]))
        .data_links([link or links.runs(measure.show, measure.order)])
        .span(span)
        .height(5)
    )
    return panel if measure.decimals is None else panel.decimals(measure.decimals)


def lines(
    title: str, description: str, unit: str, sql: str, span: int = 12, words: Words | None = None
) -> timeseries.Panel:
    """`sql` gives Time, Series and Value. `words` colours series by name."""
    legend = style.VizLegendOptions().show_legend(True).placement(common.LegendPlacement.BOTTOM)
    panel = (
        described(timeseries.Panel(), title, description, Query(sql, Format.timeseries))
        .unit(unit)
        .axis_soft_min(0)
        .display_name("${__field.labels.Series}")
        # Colours by a hash of the name are often too alike to tell apart.
        .color_scheme(dashboard.FieldColor().mode(model.FieldColorModeId.PALETTE_CLASSIC))
        .legend(legend.display_mode(common.LegendDisplayMode.LIST))
        .tooltip(style.VizTooltipOptions().mode(common.TooltipDisplayMode.MULTI))
        .line_width(2)
        .show_points(common.VisibilityMode.ALWAYS)
        .point_size(4)
        .max_data_points(60)
        .interval("30s")
        .span(span)
        .height(8)
    )
    for word, color in (words or {}).items():
        fixed = model.FieldColor(model.FieldColorModeId.FIXED, color)
        panel.override_by_name(word, [model.DynamicConfigValue("color", fixed)])
    return panel


def bars(
    title: str, description: str, unit: str, sql: str, span: int = 12, words: Words | None = None
) -> timeseries.Panel:
    return (
        lines(title, description, unit, sql, span, words)
        .draw_style(common.GraphDrawStyle.BARS)
        .bar_width_factor(0.8)
        .show_points(common.VisibilityMode.NEVER)
        .line_width(0)
        .fill_opacity(85)
        .stacking(style.StackingConfig().mode(common.StackingMode.NORMAL))
    )


def over_time(
    title: str,
    measure: Measure,
    view: View,
    series: str,
    rows: str,
    link: Link,
    *,
    span: int = 12,
    words: Words | None = None,
) -> timeseries.Panel:
    """A measure for each of the commonest values of `series`. A point leads to its interval."""
    if measure.adds_up:
        sql = charts.amounts(view.time, series, measure.sql, rows)
        panel = bars(title, measure.description, measure.unit, sql, span, words)
        if measure.sql.startswith("count"):
            panel.decimals(0)
        return panel.data_links([link])
    description = f"{measure.description} A quiet series has fewer points, over longer intervals."
    enough = charts.ENOUGH_STEPS if view == STEPS else charts.ENOUGH_RUNS
    sql = charts.rates(view.time, series, measure.sql, rows, enough)
    panel = (
        lines(title, description, measure.unit, sql, span, words)
        # Each series has points at times of its own.
        .span_nulls(True)
        .tooltip(style.VizTooltipOptions().mode(common.TooltipDisplayMode.SINGLE))
        .point_size(6)
        .data_links([link])
    )
    if measure.colors == HIGH_IS_GOOD:
        return panel.axis_soft_min(0.7).max(1)
    # An axis over nothing but zeros would reach 10,000%.
    return panel.axis_soft_max(0.05) if measure.unit == "percentunit" else panel


def counted(description: str) -> Measure:
    return Measure("Count", "count()", "short", description, adds_up=True)


def compared(measure: Measure, *, span: int = 12) -> timeseries.Panel:
    """A measure of runs over time, split as the variable `compare` says."""
    link = links.runs(measure.show, measure.order, links.COMPARED, links.SERIES)
    title = f"{measure.name} by ${{compare}}"
    return over_time(title, measure, RUNS, RUNS.compared(), RUNS.rows(), link, span=span)


def log_lines(title: str, description: str, sql: str) -> logs.Panel:
    """`sql` gives timestamp, body, level, traceID and labels."""
    panel = described(logs.Panel(), title, description, Query(sql, Format.logs))
    return panel.show_time(True).enable_log_details(True).wrap_log_message(True).span(24).height(14)
