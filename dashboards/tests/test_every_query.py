"""Every panel, variable and annotation of every dashboard, on the demo's data."""

import json

import pytest

from collector_process import ROOT
from known_runs import PLAIN, QUOTED

FILES = sorted((ROOT / "dashboards/json").iterdir())
NAMES = [path.stem.removeprefix("spanwarden-") for path in FILES]
every_dashboard = pytest.mark.parametrize("name", NAMES)

SHAPES = {
    "logs": {"timestamp": "time", "body": "string", "level": "string", "labels": "other"},
    "traces": {
        **dict.fromkeys(("traceID", "spanID", "parentSpanID"), "string"),
        **dict.fromkeys(("serviceName", "operationName"), "string"),
        **dict.fromkeys(("startTime", "duration"), "number"),
        **dict.fromkeys(("tags", "serviceTags"), "other"),
    },
}
# What makes every panel of a dashboard show something.
TELLING = {"run": {"trace": "0404"}}


def check_shape(panel, frames):
    for frame in frames.values():
        assert not frame.not_finite, "NaN or infinity"
    if panel["type"] == "nodeGraph":
        ids = [node["id"] for node in frames["nodes"].rows]
        assert len(set(ids)) == len(ids)
        for node in frames["nodes"].rows:
            assert sum(it for key, it in node.items() if "arc__" in key) == pytest.approx(1)
        for edge in frames["edges"].rows:
            assert edge["id"]
            assert {edge["source"], edge["target"]} <= set(ids)
        return
    (frame,) = frames.values()
    match panel["type"]:
        case "stat":
            assert list(frame.types.values()) in (["number"], ["time", "number"])
            assert frame.rows
        case "timeseries" if frame.columns and frame.columns[0]:
            assert [it["type"] for it in frame.fields] == ["time"] + ["number"] * len(frame.series)
            assert frame.columns[0] == sorted(set(frame.columns[0]))
        case "table":
            assert "other" not in frame.types.values()
            styled = {it["matcher"]["options"] for it in panel["fieldConfig"].get("overrides", [])}
            assert styled <= set(frame.types)
        case "logs" | "traces":
            assert SHAPES[panel["type"]].items() <= frame.types.items()
            assert frame.view == {"logs": "logs", "traces": "trace"}[panel["type"]]
        case other:
            assert other == "timeseries"


def check_page(page):
    """Returns each panel's first frame."""
    found = {}
    for title, panel in page.panels.items():
        frames = page.frames(title)
        check_shape(panel, frames)
        found[title] = next(iter(frames.values()))
    for annotation in page.model["annotations"]["list"]:
        marks = page.marks(annotation["name"])
        assert marks.types == {"time": "time", "text": "string", "tags": "string"}
    return found


@every_dashboard
def test_with_all_every_panel_has_data(browser, name):
    page = browser.open(name, **TELLING.get(name, {}))
    frames = check_page(page)
    queried = [name for name, it in page.variables.items() if it["type"] == "query"]
    assert [name for name in queried if not page.options(name)] == []
    assert [title for title, it in frames.items() if not any(it.columns)] == []


@pytest.mark.parametrize("name", [it for it in NAMES if it != "collector"])
def test_with_several_values_and_a_name_that_needs_escaping(browser, name):
    (quoted,) = (it for it in browser.open(name).options("agent") if it.startswith(QUOTED))
    several = {"agent": [quoted, PLAIN], "version": ["1", "2.1"], "environment": ["known", "other"]}
    page = browser.open(name, **several)
    assert page.options("model") == ["known-model", "unpriced-model"]
    check_page(page)


@every_dashboard
def test_a_time_range_without_data_is_no_error(browser, name):
    check_page(browser.open(name, seconds=(10**9, 10**9 + 3600)))


@pytest.mark.parametrize("path", FILES, ids=NAMES)
def test_panels_are_described_have_units_and_do_not_overlap(path):
    model = json.loads(path.read_text())
    assert not model["editable"]
    assert "inControlsMenu" not in path.read_text(), "that hides the way to the other dashboards"
    for variable in model["templating"]["list"]:
        assert variable["type"] != "query" or variable["refresh"] == 2
    taken = set()
    for panel in model["panels"]:
        x, y, w, h = (panel["gridPos"][it] for it in "xywh")
        cells = {(column, row) for column in range(x, x + w) for row in range(y, y + h)}
        assert x + w <= 24 and not cells & taken, panel["title"]
        taken |= cells
    panels = [it for it in model["panels"] if it["type"] != "row"]
    assert len({it["title"] for it in panels}) == len(panels)
    for panel in panels:
        assert panel["description"] and panel["datasource"]["uid"] == "${datasource}"
        if panel["type"] in ("stat", "timeseries"):
            assert panel["fieldConfig"]["defaults"]["unit"]
        else:
            is_linked = '"links"' in json.dumps(panel.get("fieldConfig"))
            assert panel["type"] == "table" or not is_linked, "Grafana drops this panel's links"
