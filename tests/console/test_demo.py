"""The views that need a day of data, on the demo's.

The demo goes on sending runs, so these tests name what they look for, and compare the page only
with what cannot change.
"""

import re

import jsonschema
import pytest
from playwright.sync_api import expect

from collector_process import OPERATOR_TOKEN, Collector, eventually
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
    expect(region(page, "Decision")).to_contain_text("It was waiting when the run was stopped.")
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


def finished_run(demo, **filters):
    return demo.get("/api/v1/runs", outcome="success", sort="oldest", **filters)["runs"][0]


def test_a_prompt_has_its_photo_and_a_retrieval_its_scored_documents(demo, page):
    refund = finished_run(demo, q="came broken")
    page.goto(f"{demo.api}/runs/{refund['trace_id']}")
    page.locator("button.step-row").first.click()
    expect(page.get_by_alt_text("Given to the model")).to_have_js_property("naturalWidth", 240)
    expect(region(page, "Reply")).to_contain_text("calls get_order")
    page.get_by_text("6 tools offered").click()
    expect(region(page, "Prompt")).to_contain_text("issue_refund Pays an order back.")

    question = finished_run(demo, tag="plans")
    page.goto(f"{demo.api}/runs/{question['trace_id']}")
    page.locator("button.step-row.kind-retrieval").first.click()
    expect(region(page, "Documents").locator("article")).to_have_text(
        [re.compile(rf"{name}/overview.*score 0\.\d") for name in ("plans", "limits", "webhooks")]
    )


def test_a_transcript_has_findings_where_they_happened(demo, page):
    refund = finished_run(demo, q="came broken", flag="silent_failure")
    page.goto(f"{demo.api}/runs/{refund['trace_id']}")
    page.get_by_role("link", name="Transcript").click()
    expect(region(page, "The whole conversation")).to_contain_text(refund["user"])
    turn = region(page, refund["title"])
    expect(turn.locator(".stack > *")).to_contain_text(
        ["came broken", "2 calls", "its result holds an error", "Done: your refund", "fail · 0.1"]
    )

    findings = f"/api/v1/runs/{refund['trace_id']}/findings"
    found = demo.get(f"/api/v1/runs/{refund['trace_id']}")["findings"]
    first, *others = [it for it in found if it["severity"] != "info"]
    demo.request("PUT", f"{findings}/{first['id']}/review", {"verdict": "false"}, OPERATOR_TOKEN)
    page.reload()
    expect(turn.locator(".finding p")).to_have_count(len(others))


def test_cost_says_when_there_is_nothing_to_compare(demo, page):
    page.goto(f"{demo.api}/cost?agent=docs-assistant")
    expect(page.get_by_role("note")).to_contain_text("Try a shorter period")
    press(page, "8h")
    expect(page.locator(".headline")).to_contain_text("above all through more calls a run")

    go(page, "Judges")
    expect(page.get_by_role("note")).to_contain_text("Judges need a model")


def test_search_finds_what_pages_show_and_not_the_json_around_it(demo, page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto(f"{demo.api}/runs?q=529 overloaded")
    expect(page.locator("a.row mark").first).to_be_in_viewport(ratio=1)

    def found(text):
        return set(demo.get("/api/v1/runs", q=text, limit=5).get("matches", {}).values())

    assert found("I will confirm") == {"I will confirm the order, then ask billing."}
    assert [text for text in ("role", "parts", "tool_call", "finish_reason") if found(text)] == []


def test_replies_are_as_the_openapi_document_says(demo):
    document = demo.get("/api/v1/openapi.json")
    run = demo.get(f"/api/v1/runs/{finished_run(demo, q='came broken')['trace_id']}")
    path_values = {
        "{trace_id}": run["trace_id"],
        "{step_id}": run["steps"][0]["id"],
        "{hold_id}": demo.get("/api/v1/holds")["holds"][0]["hold_id"],
        "patterns/{id}": "patterns/" + demo.get("/api/v1/patterns")["patterns"][0]["id"],
    }
    query_values = {"agent": "docs-assistant", "conversation": run["conversation_id"], "task": "x"}
    query_values["matchers"] = "agent=docs-assistant"
    checked, faults = set(), []
    for template, operations in document["paths"].items():
        operation = operations.get("get", {})
        reply = operation.get("responses", {}).get("200", {}).get("content", {})
        path = template
        for name, value in path_values.items():
            path = path.replace(name, value)
        if "application/json" not in reply or "{" in path:
            continue
        needed = [
            it["name"]
            for it in operation.get("parameters", [])
            if it["in"] == "query" and (it["required"] or it["name"] == "agent")
        ]
        schema = reply["application/json"]["schema"] | {"components": document["components"]}
        body = demo.get(path, **{name: query_values[name] for name in needed})
        errors = jsonschema.Draft202012Validator(schema).iter_errors(body)
        faults += [f"{template} {it.json_path}: {it.message[:200]}" for it in errors][:3]
        checked.add(template.removeprefix("/api/v1"))
    assert faults == []
    assert {"/runs/{trace_id}", "/drift", "/drift/current", "/cost", "/holds"} <= checked
