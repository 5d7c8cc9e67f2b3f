"""Every other view, on the demo's data."""

from playwright.sync_api import expect

from collector_process import eventually
from operator_steps import press, sign_in


def test_a_tour_of_the_demo(start_collector, page):
    collector = start_collector(None, "--demo")

    def go(title):
        page.get_by_role("navigation").get_by_role("link", name=title).click()

    page.goto(collector.api)
    page.get_by_role("region", name="Waiting for approval").locator("a.waiting").first.click()
    expect(page.get_by_role("button", name="Deny")).to_be_visible()

    go("Alerts")
    press(page, "New silence")
    page.get_by_label("Matchers").fill('agent="ops-triage"')
    press(page, "Silence")
    sign_in(page)
    press(page, "Silences")
    expect(page.get_by_role("region", name="Silences")).to_contain_text('agent="ops-triage"')
    press(page, "End now")
    expect(page.get_by_role("button", name="End now")).to_have_count(0)
    press(page, "Rules")
    rules = collector.get("/api/v1/alerts/rules")["rules"]
    expect(page.locator("tbody tr")).to_contain_text([rule["name"] for rule in rules])

    drifts = eventually(lambda: collector.get("/api/v1/drift/current")["drifts"], "drift")
    go("Drift")
    page.get_by_role("region", name="Drifting now").get_by_role("link").first.click()
    change = drifts[0]["changes"][0]
    moved = page.get_by_role("region", name="What moved")
    expect(moved).to_contain_text(change["summary"].replace("`", "").split(" from ")[0])

    pattern = eventually(lambda: collector.get("/api/v1/patterns")["patterns"], "a pattern")[0]
    go("Patterns")
    page.locator(f'a[href="/patterns/{pattern["id"]}"]').click()
    press(page, "Fix brief")
    expect(page.get_by_role("dialog").locator(".passage")).to_contain_text(pattern["id"])
    press(page, "Close")
    press(page, "Ignore")
    expect(page.get_by_role("button", name="Reopen")).to_be_visible()
    assert collector.get(f"/api/v1/patterns/{pattern['id']}")["state"] == "ignored"

    page.keyboard.type("gb")
    page.locator(".behaviour a.mono").first.click()
    expect(page.locator(".vitals")).to_contain_text("demo")
