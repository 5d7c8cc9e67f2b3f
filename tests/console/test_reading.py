"""Prompts, transcripts, feedback, cost and judges, on a real framework's telemetry."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from collector_process import Collector
from made_runs import export, send_long_prompt, send_run, spans_of_run
from operator_steps import dialog, go, press, region, sign_in
from scripted_server import ScriptedServer, completion


@pytest.fixture(scope="module")
def model():
    with ScriptedServer() as server:
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def shop(tmp_path_factory, model):
    """Version 2 has the same chat as version 1, without the cache."""
    config = {"inspection": {"url": model.url, "model": "gpt-4o-mini"}}
    with Collector(tmp_path_factory.mktemp("shop"), config) as collector:
        for version, cached in [(1, 8000), (2, 0)]:
            tokens = (10_000, cached, 20, 0)
            replies = [
                completion("gpt-4o", tokens, calls=[("c1", "find_order", {"customer": "Müller"})]),
                completion("gpt-4o", tokens, text="A teapot."),
                completion("gpt-4o", tokens, text="That is broken. I will send another."),
            ]
            model.answers = [it | {"id": f"reply-{version}-{n}"} for n, it in enumerate(replies)]
            labels = f"service.name=shop,service.version={version},app.plan=plan-{version}"
            agent = Path(__file__).with_name("chat_agent.py")
            subprocess.run(
                [sys.executable, agent, model.url, f"chat/{version}"],
                env=collector.environment(OTEL_RESOURCE_ATTRIBUTES=labels),
                check=True,
                timeout=240,
            )
        collector.flush()
        yield collector


def test_a_transcript_leads_to_what_the_model_saw(shop, page):
    page.goto(f"{shop.api}/conversations?version=1")
    page.locator("a.row").click()
    said = ["What did I order?", "A teapot.", "It came like this", "That is broken."]
    expect(page.locator(".message")).to_contain_text(said)
    expect(region(page, "The whole conversation")).to_contain_text(re.compile(r"Turns2.*\$0.046"))
    page.get_by_text("1 call: find_order").click()
    expect(page.get_by_role("link", name="find_order")).to_contain_text("Müller")

    page.get_by_role("link", name="Open the run").last.click()
    page.locator(".step-line").last.click()
    new = region(page, "New since the previous call")
    expect(new.locator(".message")).to_contain_text(["A teapot.", "It came like this"])
    expect(page.get_by_text("3 messages that the previous call had too")).to_be_visible()
    expect(page.locator(".inspector").get_by_text("That is broken.")).to_have_count(1)
    expect(new.get_by_role("img")).to_have_js_property("naturalWidth", 64)
    for title, text in [
        ("System prompt", "Help with returns."),
        ("1 tool offered", "find_order"),
        ("Settings", "0.2"),
        ("Raw telemetry", "plan-1"),
    ]:
        fold = page.locator("details", has_text=title).first
        fold.locator("summary").first.click()
        expect(fold).to_contain_text(text)

    page.get_by_role("link", name="Previous call, a turn earlier").click()
    expect(new).to_contain_text("Müller ordered a teapot")
    expect(new).not_to_contain_text("What did I order?")
    expect(page.get_by_text("1 message that the previous call had too")).to_be_visible()


def test_a_score_is_a_filter_and_what_a_judge_is_held_against(shop, model, page):
    page.goto(f"{shop.api}/conversations/chat%2F2")
    turn = region(page, "It came like this")
    press(turn, "Score…")
    form = dialog(page, "Score this run")
    form.get_by_label("How was it?").select_option("bad")
    form.get_by_label("Comment").fill("Nothing was sent")
    press(form, "Save the score")
    sign_in(page)
    expect(turn.locator(".evaluation")).to_contain_text(re.compile("review.*bad.*by on-call"))
    shop.flush()

    verdict = json.dumps({"reason": "No call sends one.", "answer": "yes", "step": 0})
    model.answers = [completion("gpt-4o-mini", (500, 0, 20, 0), text=verdict)] * 4
    go(page, "Judges")
    press(region(page, "false_claim"), "Dry run…")
    page.get_by_label("Compare with the evaluation").fill("review")
    press(page, "Ask the model")
    expect(region(page, "false_claim")).to_contain_text("With people on 1 of 1 run.")
    expect(region(page, "false_claim").locator("a.item")).to_contain_text(["No call sends"] * 4)

    go(page, "Runs")
    press(page, "More…")
    page.get_by_label("Failed the evaluation").fill("review")
    page.get_by_label("More columns").fill("app.plan")
    press(page, "Apply")
    expect(page.locator("a.row")).to_have_text([re.compile("It came like this.*plan-2")])


def test_a_lost_cache_is_named_as_the_cause(shop, page):
    page.goto(f"{shop.api}/cost?agent=returns-desk")
    press(page, "Version")
    page.get_by_label("Before").select_option("1")
    page.get_by_label("After").select_option("2")
    causes = region(page, "What changed the cost")
    expect(causes.locator(".item", has_text="+$")).to_have_text(
        [re.compile(r"Cache.*80% of input → 0% of input.*\+\$0.03")]
    )
    expect(causes).to_contain_text(re.compile("Cost rose 66%.*above all through less cache"))
    causes.get_by_role("link").last.click()
    expect(page.locator("a.row")).to_have_text([re.compile("returns-desk 2")] * 2)


def test_a_search_shows_its_match_and_back_returns_to_the_row(shop, page):
    page.goto(f"{shop.api}/runs?q=müller ordered")
    expect(page.locator("a.row mark").first).to_have_text("Müller ordered")

    page.goto(f"{shop.api}/runs?agent=returns-desk")
    press(page, "Cost")
    expect(page.locator("a.row").first).to_contain_text(re.compile("What did I order.*desk 2"))

    ids = [send_run(shop, "packer", f"Box {n}.", [("weigh", {}, "ok")]) for n in range(130)]
    shop.flush()
    page.goto(f"{shop.api}/runs?agent=packer&sort=oldest")
    expect(page.locator("a.row").first).to_contain_text("Box 0.")
    page.locator(".virtual").evaluate("list => list.scrollTo(0, 1e6)")
    expect(page.locator(".virtual > div")).to_have_css("height", f"{130 * 36}px")
    page.locator(".virtual").evaluate("list => list.scrollTo(0, 1e6)")
    page.get_by_role("link", name="Box 125.").click()
    expect(page.locator("a.crumb")).to_have_attribute("href", "/runs?agent=packer&sort=oldest")
    page.go_back()
    expect(page.locator("a.row[aria-current=true]")).to_contain_text("Box 125.")
    expect(page.locator("a.row[aria-current=true]")).to_be_in_viewport()

    page.goto(f"{shop.api}/runs/{ids[7][:10]}")
    expect(page.get_by_role("heading", level=1)).to_have_text("Box 7.")


def test_runs_are_chosen_by_user_tenant_and_the_ends_of_a_period(shop, page):
    for user, tenant in [("u1", "acme"), ("u1", "other"), ("u2", "acme")]:
        send_run(shop, "teller", f"For {user}.", [], **{"user.id": user, "tenant.id": tenant})
    shop.flush()
    page.goto(f"{shop.api}/runs?agent=teller")
    press(page, "More…")
    typed = {"User": "u1", "Tenant": "acme", "More columns": "tenant"}
    for label, text in (typed | {"Started from": "2020-01-01T00:00"}).items():
        dialog(page, "More filters").get_by_label(label).fill(text)
    press(page, "Apply")
    expect(page.locator("a.row")).to_have_text([re.compile("For u1.*acme")])
    press(page, "More…")
    page.get_by_label("Started before").fill("2020-01-02T00:00")
    press(page, "Apply")
    expect(page.locator("a.row")).to_have_count(0)


def test_the_task_and_the_sorted_column_stay_in_view(shop, page):
    send_run(shop, "wide-lister", "Keep this task readable.", [])
    shop.flush()
    page.goto(f"{shop.api}/runs?agent=wide-lister&sort=cost&columns=user,tenant,tags,app.plan")
    for width, least in [(1440, 280), (390, 150)]:
        page.set_viewport_size({"width": width, "height": 800})
        expect(page.locator("a.row > .sorted")).to_be_in_viewport(ratio=1)
        assert page.locator("a.row > .wide").evaluate("it => it.offsetWidth") >= least


def test_a_steps_events_and_logs_and_a_very_long_prompt_are_shown(shop, page):
    root, step = spans_of_run("logger", "Log it", [("fetch", {}, "ok")], {})
    time = step["startTimeUnixNano"]
    export(shop, [root, step | {"events": [{"name": "cache.miss", "timeUnixNano": time}]}])
    record = {key: step[key] for key in ("traceId", "spanId")} | {
        "body": {"stringValue": "Retried"}
    }
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [record | {"timeUnixNano": time}]}]}]}
    shop.post("/api/v1/otlp/v1/logs", logs)
    run, call = send_long_prompt(shop, 200_000, 2)
    shop.flush()
    page.goto(f"{shop.api}/runs/{root['traceId']}?step={step['spanId']}")
    raw = page.locator("details", has_text="Raw telemetry")
    raw.locator("summary").first.click()
    expect(raw).to_contain_text(re.compile("Events.*cache.miss.*Logs.*Retried"))
    page.goto(f"{shop.api}/runs/{run}?step={call}")
    expect(page.locator(".inspector .message.role-user").first).to_be_visible()
