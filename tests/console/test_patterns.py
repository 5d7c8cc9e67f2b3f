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
