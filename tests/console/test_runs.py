import re

from playwright.sync_api import expect

from made_runs import send_long_run, send_run
from operator_steps import dialog, press, region, sign_in


def test_a_run_of_ten_thousand_steps_draws_only_what_is_in_view(collector, page):
    trace_id = send_long_run(collector, 10_000)
    collector.flush()
    page.goto(f"{collector.api}/runs/{trace_id}")
    expect(page.locator(".playback")).to_contain_text("10,000 steps")
    expect(page.locator("button.step-row").nth(10)).to_be_visible()
    assert page.locator("button.step-row").count() < 60

    page.get_by_role("slider").press("End")
    expect(page.locator(".step-row[aria-current=true]")).to_contain_text("9999")
    expect(region(page, "Result")).to_contain_text("record 9999")
    press(page, "Flow")
    expect(page.locator(".flow-node")).to_contain_text(["2,000"] * 5)
    press(page, "Sequence")
    expect(page.get_by_role("button", name="Step 10000:")).to_be_in_viewport()
    assert page.locator("main *").count() < 1000


def test_a_loop_is_a_cycle_that_plays_back_and_can_be_reviewed(collector, page):
    calls = [("search", {"query": "refunds"}, "see the FAQ"), ("open", {"page": "FAQ"}, "moved")]
    trace_id = send_run(collector, "looper", "Find the refund rules", calls * 4)
    collector.flush()
    page.goto(f"{collector.api}/runs/{trace_id}?view=flow")
    expect(page.locator(".flow-node")).to_have_count(2)
    expect(page.locator(".edge.loop")).to_have_count(2)
    node = page.locator(".flow-node").first
    width = node.bounding_box()["width"]
    press(page, "Zoom in")
    expect(page.locator(".flow")).to_have_attribute("style", re.compile(r"scale\(1\.4"))
    assert node.bounding_box()["width"] > width

    page.keyboard.press("1")
    expect(page.locator(".step-line")).to_have_count(8)
    press(page, "Next step")
    expect(page.locator(".step-line.future")).to_have_count(7)
    press(page, "Play back")
    expect(page.locator(".playback")).to_contain_text("8 of 8")
    expect(page).to_have_url(re.compile(f"step={9:016x}"))
    page.reload()
    expect(page.locator(".playback")).to_contain_text("8 of 8")

    press(page, "Back to the run's summary")
    with page.expect_download() as saved:
        press(page, "Recording")
    assert "refunds" in saved.value.path().read_text()

    def needs_attention():
        return collector.get("/api/v1/overview/attention", agent="looper")["runs"] != []

    assert needs_attention()
    press(page.locator(".finding"), "False alarm")
    press(page, "Mark as false")
    sign_in(page)
    expect(page.get_by_text("Marked as false by on-call")).to_be_visible()
    assert not needs_attention()


def test_runs_are_paged_searched_and_summed_up(collector, page):
    for number in range(130):
        calls = [("lookup", {"id": number}, "a parsnip" if number == 7 else "a pear")]
        labels = {"gen_ai.conversation.id": f"basket-{number % 2}"}
        send_run(collector, "grocer", f"Order {number}", calls, **labels)
    send_run(collector, "mute", "No content", [("lookup", None, "")])
    collector.flush()

    page.goto(f"{collector.api}/runs?agent=grocer")
    expect(page.locator("a.row").first).to_contain_text("Order 129")
    page.locator(".virtual").evaluate("list => list.scrollTo(0, 1e6)")
    expect(page.locator(".virtual > div")).to_have_css("height", f"{130 * 36}px")
    page.keyboard.press("/")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.keyboard.type("PARSNIP")
    expect(page.locator("a.row")).to_have_text([re.compile("Order 7")])

    page.goto(f"{collector.api}/conversations?agent=grocer")
    expect(page.locator("a.row")).to_have_text([re.compile("Order 1.*65"), re.compile("Order 0")])
    page.goto(f"{collector.api}/?agent=grocer")
    expect(region(page, "Reported success")).to_contain_text("of 130 runs")
    overview = collector.get("/api/v1/overview", agent="grocer", since="1h")
    assert sum(point["runs"] for point in overview["series"]) == 130
    assert (overview["total"]["tool_calls"], overview["previous"]["runs"]) == (130, 0)
    page.goto(f"{collector.api}/runs?agent=mute")
    expect(page.locator("a.row")).to_contain_text("not assessed")


def test_an_unhealthy_behaviour_shows_its_advice(collector, page):
    for _ in range(6):
        send_run(collector, "stuck", "Find it", [("search", {"query": "it"}, "nothing")] * 5)
    collector.flush()
    [behaviour] = collector.get("/api/v1/behaviours", agent="stuck")["behaviours"]
    page.goto(f"{collector.api}/behaviours?agent=stuck")
    action = behaviour["advice"][0]["action"].replace("`", "")
    expect(page.locator(".advice").first).to_contain_text(action)
    press(page, "Fix brief")
    expect(dialog(page, "Fix brief").locator(".passage")).to_contain_text("search")
