"""Orders and holds as an operator meets them. Commands are only text for the gate."""

import urllib.request

import pytest
from playwright.sync_api import expect

from collector_process import eventually
from made_runs import send_run
from operator_steps import dialog, go, press, region, sign_in

PHONE = {"width": 360, "height": 740}


def ask(collector, agent, run_id, command):
    call = {"run_id": run_id, "agent": agent, "tool": "bash", "arguments": {"command": command}}
    return collector.post("/api/v1/gate", call)


def hold(collector, agent, run_id):
    return ask(collector, agent, run_id, "git push --force origin main")["hold_id"]


def order(collector, action, **fields):
    return collector.operate("/api/v1/controls", {"action": action, "by": "ana"} | fields)


def in_force(collector, **filters):
    return collector.get("/api/v1/controls", **filters)["controls"]


def test_calls_held_by_a_pause_do_not_hide_approvals(collector, page):
    for number in range(103):
        hold(collector, "crowd", f"crowd-{number}")
    order(collector, "pause", agent="crowd")
    for number in range(29):
        ask(collector, "crowd", f"crowd-idle-{number}", "ls")
    try:
        page.goto(f"{collector.api}/?agent=crowd")
        card = region(page, "Waiting for approval")
        expect(card.locator(".item.waiting")).to_contain_text(["git push"] * 5)
        expect(card).to_contain_text("29 calls are held only by a pause")
        card.get_by_role("link", name="All 103").click()
        waiting = region(page, "Waiting")
        for shown in [50, 100]:
            expect(waiting.locator("a.item")).to_have_count(shown)
            press(waiting, "Show more")
        expect(waiting.locator("a.item")).to_have_count(103)
        expect(region(page, "Held only by a pause").locator("a.item")).to_have_count(29)
    finally:
        order(collector, "stop", agent="crowd")
        order(collector, "resume", agent="crowd")


def test_a_slow_double_click_lifts_one_order(collector, page):
    done = send_run(collector, "twins", "Tidy the desk", [("read_file", None, None)])
    for run_id in ["twins-1", "twins-2", "twins-3"]:
        ask(collector, "twins", run_id, "ls")
        order(collector, "pause", run_id=run_id)
        ask(collector, "twins", run_id, "pwd")
    order(collector, "pause", run_id=done)
    order(collector, "message", agent="twins", message="Drop the tables")
    collector.flush()

    page.goto(f"{collector.api}/approvals?agent=twins")
    rows = region(page, "Orders in force").locator(".item")
    expect(rows).to_contain_text(["twins · Run twins-3", "twins-2", "twins-1", "Drop the tables"])
    expect(rows).to_have_count(4)
    press(rows.last, "Withdraw")
    sign_in(page)
    expect(rows.last).to_contain_text("no longer pending")
    assert ask(collector, "twins", "twins-4", "ls")["messages"] == []

    button = rows.first.get_by_role("button", name="Resume")
    button.click()
    box = button.bounding_box()
    expect(region(page, "Held only by a pause").locator("a.item")).to_have_count(2)
    expect(rows.nth(1).get_by_role("button")).to_be_enabled()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(rows.first).to_contain_text("no longer in force")
    assert button.bounding_box() == box
    assert [it["run_id"] for it in in_force(collector, agent="twins")] == ["twins-2", "twins-1"]


def test_an_order_to_an_agent_shows_on_its_hold_and_its_run(collector, page):
    run_id = "5" * 32
    hold_id = hold(collector, "fleet", run_id)
    order(collector, "pause", agent="fleet", message="Checking the deploy")
    page.goto(f"{collector.api}/approvals/{hold_id}")
    expect(region(page, "Orders")).to_contain_text("agent paused by ana")
    expect(region(page, "Orders")).to_contain_text("Checking the deploy")

    # A colleague stops the agent, and this page has not heard of it when Resume is pressed.
    page.route("**/api/v1/controls?*", lambda route: route.abort())
    order(collector, "stop", agent="fleet", message="Abort everything", by="bo")
    press(region(page, "Orders"), "Resume agent")
    sign_in(page)
    expect(page.get_by_role("alert")).to_contain_text("agent fleet is stopped by bo")
    page.unroute_all()
    decision = region(page, "Decision")
    for words in ["stopped", "bo", "Abort everything"]:
        expect(decision).to_contain_text(words)

    ask(collector, "fleet", run_id, "ls")
    go(page, "Approvals")
    expect(region(page, "Waiting")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    collector.flush()
    page.goto(f"{collector.api}/runs/{run_id}")
    expect(region(page, "Orders")).to_contain_text("agent stopped by bo")
    decisions = region(page, "Decisions")
    expect(decisions).to_contain_text("whole agentby bo")
    expect(decisions).to_contain_text("deniedbashby bo")
    expect(decisions).to_contain_text("An operator, bo, has stopped every run of fleet.")
    press(region(page, "Orders"), "Resume agent")
    expect(region(page, "Orders")).to_contain_text("no longer in force")
    assert in_force(collector, agent="fleet") == []


def test_numbers_go_back_as_they_were_written(collector, page):
    def open_change(run_id):
        arguments = {"command": "git push --force origin main", "timeout": 20.0, "share": 1.0}
        call = {"run_id": run_id, "agent": "floats", "tool": "bash", "arguments": arguments}
        path = f"/api/v1/holds/{collector.post('/api/v1/gate', call)['hold_id']}"
        page.goto(collector.api + path.replace("/api/v1/holds", "/approvals"))
        press(page, "Change arguments")
        return path, dialog(page, "Call bash with other arguments")

    path, form = open_change("floats-1")
    expect(form.get_by_label("timeout")).to_have_value("20.0")
    press(form, "Approve with these")
    sign_in(page)
    expect(region(page, "Decision")).to_contain_text("approved")
    assert collector.get(path)["arguments_changed"] is False

    path, form = open_change("floats-2")
    form.get_by_label("timeout").fill("25.0")
    press(form, "Approve with these")
    expect(region(page, "Changed arguments")).to_be_visible()
    changed = collector.get(path)["arguments"]
    assert (repr(changed["timeout"]), repr(changed["share"])) == ("25.0", "1.0")


def test_approve_is_far_from_deny_on_a_phone(collector, page):
    page.set_viewport_size(PHONE)
    page.goto(f"{collector.api}/approvals/{hold(collector, 'thumb', 'thumb-1')}")
    deny, approve = (
        page.get_by_role("button", name=name, exact=True).bounding_box()
        for name in ["Deny", "Approve"]
    )
    assert deny["y"] == approve["y"]
    assert approve["x"] - deny["x"] - deny["width"] > 80
    assert approve["x"] + approve["width"] < PHONE["width"]


def test_a_dead_agents_hold_says_so_and_a_conflict_stays_on_its_own_hold(collector, page):
    first, second = hold(collector, "gone", "gone-1"), hold(collector, "gone", "gone-2")
    with pytest.raises(TimeoutError):
        urllib.request.urlopen(f"{collector.api}/api/v1/holds/{second}?wait=60", timeout=1)
    eventually(lambda: collector.get(f"/api/v1/holds/{second}")["abandoned_at"], "it to be left")

    def decide_first(route):
        if route.request.method == "POST" and "authorization" in route.request.headers:
            collector.operate(f"/api/v1/holds/{first}", {"decision": "deny", "by": "bo"})
        route.continue_()

    page.route(f"**/holds/{first}", decide_first)
    page.goto(f"{collector.api}/approvals/{first}")
    press(page, "Approve")
    sign_in(page)
    expect(page.get_by_role("alert")).to_contain_text("bo")
    go(page, "Approvals")
    page.locator(f"a[href$='{second}']").click()
    expect(page.locator("main")).to_contain_text("An approval runs nothing unless it comes back.")
    expect(page.get_by_role("alert").filter(has_text="bo")).to_have_count(0)
