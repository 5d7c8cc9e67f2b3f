"""Flow, Sequence and playback, on a run with a sub-agent and with calls side by side."""

import json

import pytest
from playwright.sync_api import expect

from made_runs import Trace, export, send_run
from operator_steps import press, region


@pytest.fixture(scope="module")
def delegating(collector):
    """The page of a run in which `audit` goes on while `billing` makes two calls at once."""
    trace = Trace(40)

    def agent(name):
        return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}

    def tool(name):
        return {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.arguments": json.dumps({"order": 7}),
            "gen_ai.tool.call.result": f"{name} is done",
        }

    def model(input_tokens):
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "gpt-4o",
            "gen_ai.usage.input_tokens": str(input_tokens),
            "gen_ai.usage.output_tokens": "100",
        }

    spans = [
        trace.span(0, 30, agent("desk")),
        trace.span(1, 1, model(9000), at=0),
        trace.span(2, 2, tool("get_order"), at=1),
        trace.span(3, 16, agent("billing"), at=4),
        trace.span(4, 6, tool("audit"), at=5),
        trace.span(5, 1, model(1000), at=6, parent=3),
        trace.span(6, 8, tool("list_invoices"), at=8, parent=3),
        trace.span(7, 4, tool("list_payments"), at=9, parent=3),
        trace.span(8, 1, model(2000), at=18, parent=3),
        trace.span(9, 2, tool("get_address"), at=22),
    ]
    export(collector, spans)
    collector.flush()
    return f"{collector.api}/runs/{trace.id}"


def test_flow_forks_and_joins_and_goes_through_the_sub_agent(delegating, page):
    page.goto(f"{delegating}?view=flow")
    expect(page.locator(".flow .sub-agent")).to_have_count(1)
    assert set(page.locator(".edge title").all_text_contents()) == {
        "start → get_order",
        "get_order → billing",
        "get_order → audit",
        "billing → list_invoices",
        "billing → list_payments",
        "list_invoices → get_address",
        "list_payments → get_address",
        "audit → get_address",
        "get_address → success",
    }

    page.locator(".flow-node", has_text="billing").click()
    details = region(page, "Details")
    expect(details).to_contain_text("3,000 in, 200 out")
    expect(details).to_contain_text("$0.0095")
    expect(details).to_contain_text("2 to models, 2 to tools")


def test_sequence_has_each_reply_where_it_came(delegating, page):
    page.goto(f"{delegating}?view=sequence")
    rows = page.locator("button.exchange")
    expect(rows).to_have_count(13)
    assert rows.evaluate_all("rows => rows.map((row) => row.ariaLabel)") == [
        "Step 1: gpt-4o",
        "Step 2: get_order",
        "Step 3: billing",
        "Step 4: audit",
        "Step 5: gpt-4o",
        "Step 6: list_invoices",
        "Step 7: list_payments",
        "Reply to step 4: audit",
        "Reply to step 7: list_payments",
        "Reply to step 6: list_invoices",
        "Step 8: gpt-4o",
        "Reply to step 3: billing",
        "Step 9: get_address",
    ]


def test_playback_keeps_its_step_in_view_and_hides_what_is_to_come(delegating, page):
    page.set_viewport_size({"width": 900, "height": 520})
    page.goto(f"{delegating}?view=sequence")
    for number in range(1, 10):
        press(page, "Next step")
        current = page.get_by_role("button", name=f"Step {number}:").and_(
            page.locator("[aria-current=true]")
        )
        expect(current.locator(".arrows")).to_be_in_viewport(ratio=0.99)
        if number == 3:
            expect(page.locator(".exchange:not(.future)").last).to_have_attribute(
                "aria-label", "Step 3: billing"
            )


def times(*counts):
    return [f"\N{MULTIPLICATION SIGN}{count}" for count in counts]


def test_flows_playback_counts_only_what_has_happened(collector, page):
    calls = [("search", {"query": "fees"}, "see the FAQ"), ("open", {"page": "FAQ"}, "moved")]
    trace_id = send_run(collector, "circler", "Find the fees", calls * 4)
    collector.flush()
    page.goto(f"{collector.api}/runs/{trace_id}?view=flow")
    expect(page.locator(".edge text")).to_have_text(times(4, 3))
    for _ in range(4):
        press(page, "Next step")
    expect(page.locator(".edge text")).to_have_text(times(2))
    expect(page.locator(".flow-node .badge")).to_have_text(times(2, 2))
    expect(page.locator(".flow-terminal.future")).to_have_text("success")


def test_space_and_enter_are_the_pages_after_a_click_and_a_controls_after_tab(delegating, page):
    page.goto(delegating)
    page.locator("button.step-row").first.click()
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Pause playback")).to_be_visible()
    page.keyboard.press("Space")
    expect(page.get_by_role("button", name="Play back")).to_be_visible()

    press(page, "Flow")
    page.get_by_label("Model calls").click()
    page.keyboard.press("3")
    expect(page.locator(".sequence")).to_be_visible()

    press(page, "Timeline")
    page.keyboard.press("Tab")
    page.keyboard.press("Space")
    expect(page.locator(".flow")).to_be_visible()

    page.goto(f"{delegating.partition('/runs/')[0]}/runs?agent=desk&outcome=success")
    expect(page.locator("a.row")).to_have_count(1)
    press(page, "More…")
    press(page, "Cancel")
    page.keyboard.press("j")
    page.keyboard.press("Enter")
    expect(page).to_have_url(delegating)
