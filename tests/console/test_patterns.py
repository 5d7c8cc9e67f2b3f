import re

from playwright.sync_api import expect

from made_runs import send_run
from operator_steps import dialog, press, region, sign_in


def fail(collector, agent, tool, message, runs):
    for _ in range(runs):
        send_run(collector, agent, "Settle up", [(tool, None, RuntimeError(message))])


def shown(collector, page, name):
    """The pattern that the page has gone to, as the API has it."""
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    return collector.get(f"/api/v1/patterns/{page.url.rpartition('/')[2]}")


def test_a_pattern_is_made_edited_and_deleted(collector, page):
    fail(collector, "clerk", "post_entry", "the ledger is locked", 1)
    fail(collector, "clerk", "close_books", "the ledger stays locked for the audit", 1)
    collector.flush()
    page.goto(f"{collector.api}/patterns?agent=clerk")
    press(page, "New pattern")
    form = dialog(page, "New pattern")
    form.get_by_label("Name").fill("Ledger locked")
    form.get_by_label("Category").select_option("provider")
    form.get_by_label("Message matches").fill("ledger (.*locked")
    press(form, "Create")
    sign_in(page)
    expect(form.get_by_role("alert")).to_contain_text("not a usable regular expression")
    form.get_by_label("Message matches").fill("ledger .*locked")
    press(form, "Create")
    made = shown(collector, page, "Ledger locked")
    assert (made["category"], made["errors"]) == ("provider", 2)
    expect(region(page, "Kinds of error that it takes").locator(".item")).to_have_count(2)

    press(page, "Edit")
    form = dialog(page, "Edit the pattern")
    form.get_by_label("Name").fill("Entry refused")
    form.get_by_label("Add a condition").select_option("tool")
    form.get_by_label("Tool is").fill("post_entry")
    press(form, "Save")
    edited = shown(collector, page, "Entry refused")
    assert edited["rules"] == [{"tool": "post_entry", "message": "ledger .*locked"}]
    assert (edited["category"], edited["errors"]) == ("provider", 1)

    press(page, "Delete")
    press(dialog(page, "Delete this pattern?"), "Delete")
    unexplained = region(page, "Errors that no pattern explains yet")
    press(unexplained.locator(".item", has_text="post_entry"), "Make a pattern")
    press(dialog(page, "New pattern"), "Create")
    assert shown(collector, page, "post_entry: the ledger is locked")["errors"] == 1


def test_patterns_are_merged_into_the_chosen_one(collector, page):
    for tool, runs in [("ship", 5), ("track", 4), ("quote", 3)]:
        fail(collector, "courier", tool, "the carrier is unreachable", runs)
    collector.flush()
    ship, track, quote = collector.get("/api/v1/patterns", agent="courier")["patterns"]
    page.goto(f"{collector.api}/patterns?agent=courier")
    page.get_by_role("checkbox", name=ship["name"]).check()
    expect(page.get_by_role("button", name="Merge")).to_be_disabled()
    page.get_by_role("checkbox", name=track["name"]).check()
    press(page, "Merge")
    form = dialog(page, "Merge 2 patterns")
    form.get_by_label(track["name"]).check()
    press(form, "Merge")
    sign_in(page)
    assert shown(collector, page, track["name"])["errors"] == 9
    left = collector.get("/api/v1/patterns", agent="courier")["patterns"]
    assert [it["id"] for it in left] == [track["id"], quote["id"]]

    page.goto(f"{collector.api}/patterns/{ship['id']}")
    expect(page.get_by_role("note")).to_have_text(re.compile(f"{ship['id']} was merged into this"))

    press(region(page, "Merged into it"), "Undo merge")
    assert shown(collector, page, ship["name"])["errors"] == 5
    assert collector.get(f"/api/v1/patterns/{track['id']}")["errors"] == 4

    page.set_viewport_size({"width": 360, "height": 740})
    page.goto(f"{collector.api}/patterns?agent=courier")
    expect(page.locator("tbody .badge:visible")).to_have_text(["open"] * 3)


def test_each_figure_leads_to_its_runs(collector, page):
    def run(version, *messages, agent="teller"):
        calls = [("pay_out", None, RuntimeError(message)) for message in messages]
        labels = {"gen_ai.agent.version": version} if version else {}
        return send_run(collector, agent, "Pay", calls or [("pay_out", None, None)], **labels)

    empty, jammed, torn = "the vault is empty", "the drawer is jammed", "the note is torn"
    second = {run("2", empty, empty), run("2", empty)}
    unversioned, odd, odder = run("", empty), run("2", jammed), run("1", torn)
    run("2"), run(""), run("2", empty, jammed, agent="other-teller")
    collector.flush()

    def leads_to(scope, name, runs):
        scope.get_by_role("link", name=name).click()
        rows = page.locator("a.row")
        expect(rows).to_have_count(len(runs))
        assert {row.get_attribute("href")[-32:] for row in rows.all()} == runs
        page.go_back()

    page.goto(f"{collector.api}/patterns?agent=teller")
    unexplained = region(page, "Errors that no pattern explains yet")
    leads_to(unexplained, "2 errors in 2 runs", {odd, odder})
    leads_to(unexplained.locator(".item", has_text=jammed), "1 error in 1 run", {odd})
    leads_to(page.locator("tbody"), "3", second | {unversioned})
    page.get_by_role("link", name=empty).click()
    leads_to(region(page, "Versions affected"), "3 errors in 2 runs", second)
    leads_to(region(page, "Versions affected"), "1 error in 1 run", {unversioned})
    leads_to(region(page, "Pattern"), "3 runs", second | {unversioned})


def test_a_mistyped_period_can_be_mended(collector, page):
    send_run(collector, "drifter", "Wander", [("walk", None, None)])
    collector.flush()
    page.goto(f"{collector.api}/drift?agent=drifter&by=time")
    baseline = page.get_by_label("Baseline")
    baseline.fill("7x..1d")
    baseline.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text('"7x" is not a time')
    expect(baseline).to_have_value("7x..1d")
    baseline.fill("7d..2d")
    baseline.press("Enter")
    expect(region(page, "Comparison")).to_contain_text("too few runs to say")
