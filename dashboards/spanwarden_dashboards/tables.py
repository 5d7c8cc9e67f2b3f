"""Tables, and how each of their columns is shown."""

from collections.abc import Sequence
from dataclasses import dataclass

from grafana_foundation_sdk.builders import table
from grafana_foundation_sdk.models import common
from grafana_foundation_sdk.models import dashboard as model

from . import links
from .colors import PLAIN, Colors, Words
from .measures import Measure
from .panels import Link, Query, described, thresholds

# Pixels, in Grafana's font.
LETTER, PADDING = 7.5, 24
TEXT, PROSE = 150, 220
ID_LETTERS = 8


@dataclass(frozen=True)
class Column:
    name: str
    sql: str
    unit: str | None = None
    """Only for numbers: with a unit, Grafana shows the text `2.1` as 2.10, in links too."""
    link: Link | None = None
    colors: Colors = PLAIN
    words: Words | None = None
    width: int | None = None
    """Without one, columns share the rest. Beside prose, a number takes only what it needs."""
    decimals: int | None = None
    absent: str = "unknown"
    blank: int | None = None
    """Stands for "does not apply", where NULL means unknown."""
    wraps: bool = False
    is_id: bool = False
    hidden: bool = False


def measured(measure: Measure, by: str, value: str) -> Column:
    """A column that leads to the runs where `by` is `value`."""
    link = links.runs(measure.show, measure.order, measure.by or by, value)
    heading = measure.heading or measure.name
    return Column(
        heading, measure.sql, measure.unit, link, measure.colors, decimals=measure.decimals
    )


def prose(name: str, sql: str, link: Link | None = None) -> Column:
    return Column(name, sql, link=link, wraps=True)


def agent(sql: str = "agent", link: Link | None = None) -> Column:
    return Column("Agent", sql, link=link, width=140, wraps=True)


def moment(name: str, sql: str, *, millis: bool = False) -> Column:
    """Left alone, Grafana adds milliseconds whenever the rows are within a minute."""
    unit = "time:YYYY-MM-DD HH:mm:ss" + (".SSS" if millis else "")
    return Column(name, sql, unit, width=195 if millis else 165, absent="-")


def identifier(name: str, sql: str, link: Link | None = None) -> Column:
    """Shows the id's start. Without `link` it is a run's, and opens that run."""
    return Column(name, sql, link=link or links.run(links.OWN_CELL), width=100, is_id=True)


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
    names = ",\n".join(f'  {it.sql} AS "{it.name}"' for it in columns)
    panel = described(table.Panel(), title, description, Query(f"SELECT\n{names}\n{rest}"))
    panel.span(span).height(height)
    has_prose = any(it.wraps and not it.width for it in columns)
    for column in columns:
        settings = layout(column, has_prose, len(columns) > 10) | look(column)
        values = [model.DynamicConfigValue(*it) for it in settings.items()]
        panel.override_by_name(column.name, values)
    return panel


def layout(column: Column, has_prose: bool, is_crowded: bool) -> dict[str, object]:
    """Grafana 12.2 renamed the settings that hide and wrap, and ignores those it does not know."""
    if column.hidden:
        return {"custom.hidden": True, "custom.hideFrom.viz": True}
    settings: dict[str, object]
    if column.width:
        settings = {"custom.width": column.width}
    elif column.unit:
        fitting = max(85, round(len(column.name) * LETTER) + PADDING)
        # Flexible columns get equal shares, and one that needs more pushes the last out of sight.
        is_fixed = has_prose or (is_crowded and fitting > 85)
        settings = {"custom.width" if is_fixed else "custom.minWidth": fitting}
    else:
        settings = {"custom.minWidth": PROSE if column.wraps else TEXT}
    if column.wraps:
        wrapped = {"type": "auto", "wrapText": True}
        settings |= {"custom.cellOptions": wrapped, "custom.wrapText": True}
    elif not (column.unit or column.words):
        settings["custom.inspect"] = True
    return settings


def look(column: Column) -> dict[str, object]:
    settings: dict[str, object] = {}
    if column.unit:
        settings |= {"unit": column.unit, "noValue": column.absent}
    if column.decimals is not None:
        settings["decimals"] = column.decimals
    if column.link:
        settings["links"] = [column.link.build()]
    if column.blank is not None:
        dash = {str(column.blank): model.ValueMappingResult(text="-")}
        settings["mappings"] = [model.ValueMap(options=dash)]
    if column.is_id:
        start = {"pattern": f"^(.{{{ID_LETTERS}}}).+", "result": {"text": "$1"}}
        settings["mappings"] = [{"type": "regex", "options": start}]
    if column.words:
        results = {word: model.ValueMappingResult(color=it) for word, it in column.words.items()}
        settings["mappings"] = [model.ValueMap(options=results)]
    if column.words or column.colors != PLAIN:
        settings["thresholds"] = thresholds(column.colors).build()
        settings["custom.cellOptions"] = common.TableColorTextCellOptions()
    return settings
