"""The views that need a day of data, on the demo's.

The demo goes on sending runs, so these tests name what they look for, and compare the page only
with what cannot change.
"""

import pytest
from playwright.sync_api import expect

from collector_process import Collector, eventually
from operator_steps import dialog, go, press, region, sign_in


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """A collector that has judged the demo's last day."""
    config = {"gate": {"hold_timeout": "1d"}}
    with Collector(tmp_path_factory.mktemp("demo"), config, "--demo") as collector:
        # The demo asks the gate only after it has sent the day.
        eventually(lambda: collector.get("/api/v1/holds")["holds"], "the demo's hold", 900)
        collector.flush()
        yield collector


def test_a_hold_is_waiting_and_stopping_its_run_is_no_error(demo, page):
    page.goto(demo.api)
    region(page, "Waiting for approval").get_by_role("link", name="code-fixer wants").click()
    expect(region(page, "Your decision").get_by_role("button", name="Deny")).to_be_visible()
    press(page, "Stop")
    press(dialog(page, "Stop this run?"), "Stop the run")
    sign_in(page)
    expect(region(page, "Decision")).to_contain_text("denied")
    demo.flush()
    run_id = demo.get(f"/api/v1/holds/{page.url.rpartition('/')[2]}")["run_id"]
    eventually(lambda: demo.get(f"/api/v1/runs/{run_id}")["root_span_id"], "the run's end")
    assert demo.get(f"/api/v1/runs/{run_id}")["outcome"] == "incomplete"


def test_alerts_are_listed_and_silenced(demo, page):
    page.goto(demo.api)
    go(page, "Alerts")
    # The gravest comes first, though many are newer.
    expect(region(page, "Pending and firing").locator(".item").first).to_contain_text("critical")
    press(page, "New silence")
    form = dialog(page, "Silence alerts")
    form.get_by_label("Matchers").fill('agent="ops-triage"')
    form.get_by_label("For how long").fill("a while")
    press(form, "Silence")
    sign_in(page)
    expect(form.get_by_role("alert")).to_contain_text("duration")
    form.get_by_label("For how long").fill("7d")
    press(form, "Silence")

    silences = region(page, "Silences")
    expect(silences).to_contain_text('agent="ops-triage"')
    expect(silences).to_contain_text("ends in 7 d")
    expect(page.get_by_role("button", name="New silence")).to_be_focused()
    press(silences, "End now")
    expect(silences).to_contain_text("No silences")

    press(page, "Rules")
    rules = demo.get("/api/v1/alerts/rules")["rules"]
    expect(region(page, "Rules").locator("tbody tr")).to_contain_text([it["name"] for it in rules])


def test_drift_shows_what_moved(demo, page):
    page.goto(f"{demo.api}/drift")
    region(page, "Drifting now").get_by_role("link", name="docs-assistant, version 2.4.0").click()
    expect(region(page, "Comparison")).to_contain_text("drifted")
    expect(region(page, "What moved")).to_contain_text("updated_after of search_docs went from")


def test_a_pattern_has_a_brief_and_can_be_ignored(demo, page):
    page.goto(f"{demo.api}/patterns")
    page.get_by_role("link", name="issue_refund: ledger is locked").click()
    press(page, "Fix brief")
    pattern_id = page.url.rpartition("/")[2]
    brief = dialog(page, "Fix brief")
    expect(brief).to_contain_text(pattern_id)
    press(brief, "Close")
    press(page, "Ignore")
    sign_in(page)
    expect(page.get_by_role("button", name="Reopen")).to_be_visible()
    assert demo.get(f"/api/v1/patterns/{pattern_id}")["state"] == "ignored"


def test_a_behaviour_leads_to_its_runs(demo, page):
    page.goto(demo.api)
    expect(region(page, "Agents")).to_be_visible()
    page.keyboard.type("gb")
    # Any example will do.
    region(page, "ops-triage").locator(".behaviour a.mono").first.click()
    expect(region(page, "Steps")).to_be_visible()
    expect(page.locator(".vitals")).to_contain_text("ops-triage")
    expect(page.locator(".vitals")).to_contain_text("demo")


def test_a_conversation_is_marked_as_the_demos(demo, page):
    page.goto(f"{demo.api}/conversations")
    expect(page.locator("a.row").first.get_by_text("demo", exact=True)).to_be_visible()


def test_a_phone_has_room_for_what_the_lists_say(demo, page):
    page.set_viewport_size({"width": 390, "height": 800})
    texts = {
        "/approvals": "a.waiting > .grow",
        "/alerts": ".item > .grow",
        "/patterns": "td.wide",
        "/runs": "a.row > .wide",
    }
    fits = """(text) => {
        const page = document.querySelector(".page");
        const wide = document.querySelector(text)?.offsetWidth > 230;
        return wide && page.scrollWidth <= page.clientWidth;
    }"""
    for path, text in texts.items():
        page.goto(demo.api + path)
        # One reading in the page, since these lists change.
        page.wait_for_function(fits, arg=text)
        expect(page.get_by_role("navigation").get_by_title("Behaviours")).to_be_in_viewport()
