"""The dashboards as Grafana's own components draw them. Pictures go to target/dashboards."""

import pytest
from playwright.sync_api import expect, sync_playwright

from chromium import launch
from collector_process import ROOT, eventually
from drawing import Drawing
from known_runs import NUMERIC_TENANT, NUMERIC_VERSION, PLAIN, trace_id

NAMES = sorted(it.stem.removeprefix("spanwarden-") for it in (ROOT / "dashboards/json").iterdir())
PICTURES = ROOT / "target/dashboards"
# What is there once a panel of each type is drawn.
BODIES = {"stat": "span", "table": "[role=gridcell]", "timeseries": "canvas"}
RED, ORANGE, YELLOW, GREEN = "#f2495c", "#ff9830", "#fade2a", "#73bf69"
COLORS = {
    "runs": {"Runs by outcome": {"success": GREEN, "error": RED, "incomplete": ORANGE}},
    "risk": {"Runs by risk": {"low": GREEN, "high": ORANGE, "critical": RED}},
    "gate": {"Answers": {"allow": GREEN, "hold": ORANGE}},
    "logs": {"Records by level": {"info": GREEN, "warning": YELLOW, "error": RED}},
}
# Texts of any length, which a cell's inspector shows whole.
MAY_BE_CUT = {"Arguments", "Attributes", "Collector"}

CELLS = """panel => [...panel.querySelectorAll('[role=row]')].map(row =>
  [...row.querySelectorAll('[role=gridcell], [role=columnheader]')].map(cell => {
    const isCut = [cell, ...cell.querySelectorAll('a, button')]
      .some(it => it.clientWidth && it.scrollWidth > it.clientWidth + 1);
    return {text: cell.textContent, isCut};
  }))"""


@pytest.fixture(scope="module")
def drawing(browser, filled):
    # The gate's "Median wait" needs a hold that has ended.
    for hold in filled.get("/api/v1/holds", state="waiting")["holds"]:
        filled.operate(f"/api/v1/holds/{hold['hold_id']}", {"decision": "deny"})
    ended = "SELECT 1 FROM holds WHERE decided_at IS NOT NULL"
    eventually(lambda: filled.sql(ended), "the decision")
    filled.flush()
    with sync_playwright() as playwright, Drawing(browser, launch(playwright)) as opened:
        yield opened


def table(drawing, panel):
    """The headings, and the rows in sight."""
    element = drawing.tab.locator(panel["selector"])
    element.locator(BODIES["table"]).first.wait_for()
    headings, *rows = element.evaluate(CELLS)
    return headings, rows


def faults_of_table(drawing, panel):
    headings, rows = table(drawing, panel)
    values = {it["name"]: it["values"] for it in panel["fields"]}
    grid = drawing.tab.locator(panel["selector"]).get_by_role("grid")
    if grid.evaluate("it => it.scrollWidth > it.clientWidth"):
        yield "wider than its panel"
    yield from (f"the heading {it['text']} is cut" for it in headings if it["isCut"])
    for number, row in enumerate(rows):
        for heading, cell in zip(headings, row, strict=True):
            value, shown = values[heading["text"]][number], cell["text"]
            if cell["isCut"] and heading["text"] not in MAY_BE_CUT:
                yield f"{shown} is cut"
            if type(value) is str and shown != value and (shown, len(shown)) != (value[:8], 8):
                yield f"{value} is shown as {shown}"


def faults_of_links(browser, panel):
    """Follows each column's first link, and that of a chart's first point, as Grafana made them."""
    linked = [it for it in panel["fields"] if it.get("href")]
    for field in linked[:1] if panel["type"] == "timeseries" else linked:
        url = field["href"]
        if "$" in url.replace("$__all", ""):
            yield f"{url} has a variable left in it"
        elif not url.startswith("/d/"):
            assert url.startswith("http://127.0.0.1:"), url
        elif field["values"][field["row"]] != 0:
            page = browser.follow(url)
            listed = [it for it in ("Runs", "Logs", "Step log", "Records") if it in page.panels]
            if not any(page[it].rows for it in listed):
                yield f"{field['name']} leads to nothing: {url}"


@pytest.mark.parametrize("name", NAMES)
def test_no_panel_errs_texts_are_whole_and_links_lead_to_rows(drawing, browser, filled, name):
    (incident,) = filled.sql(
        "SELECT trace_id FROM runs WHERE title LIKE '%issue 482%' ORDER BY start_time LIMIT 1"
    )
    panels = drawing.open(name, **({"trace": incident["trace_id"]} if name == "run" else {}))
    assert {title: it["errors"] for title, it in panels.items() if it["errors"]} == {}
    faults = []
    for title, panel in panels.items():
        element = drawing.tab.locator(panel["selector"])
        assert any(it["row"] >= 0 for it in panel["fields"]), f"{title} has no data"
        if panel["type"] in BODIES:
            element.locator(BODIES[panel["type"]]).first.wait_for()
        if panel["type"] == "stat" and len(panel["fields"]) > 1:
            trend = element.locator("canvas").bounding_box()
            number = element.locator("span").last.bounding_box()
            if number["y"] + number["height"] / 2 > trend["y"]:
                faults.append(f"{title}: its trend runs through its number")
        found = list(faults_of_links(browser, panel))
        if panel["type"] == "table":
            found += faults_of_table(drawing, panel)
        if element.locator("h2").evaluate("it => it.scrollWidth > it.clientWidth"):
            found.append("its title is cut")
        faults += [f"{title}: {it}" for it in found]
    drawing.tab.screenshot(path=PICTURES / f"{name}.png")
    assert not drawing.crashes + faults, "\n".join(drawing.crashes + faults)
    for title, wanted in COLORS.get(name, {}).items():
        colors = {it["name"]: it["color"].lower() for it in panels[title]["fields"]}
        assert {word: colors[word] for word in wanted} == wanted


def test_names_like_numbers_stay_text_from_a_figure_to_its_run(drawing):
    panels = drawing.open("overview", agent=PLAIN, compare="tenant")
    cost = drawing.tab.locator(panels["Cost"]["selector"])
    expect(cost).to_contain_text("unknown", timeout=300_000)
    _, (row,) = table(drawing, panels["By ${compare}"])
    assert row[0]["text"] == NUMERIC_TENANT

    # A point of a chart, so that Grafana's own code reads the interval from the link.
    (_, line) = panels["Runs by ${compare}"]["fields"]
    listed = drawing.follow(line["href"])["Runs"]
    _, (row,) = table(drawing, listed)
    assert row[3]["text"] == NUMERIC_VERSION
    link = drawing.tab.locator(listed["selector"]).get_by_role("link", name=trace_id(5)[:8])
    assert f"var-trace={trace_id(5)}&" in link.get_attribute("href")
