import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from collector_process import OPERATOR_TOKEN, ApiError
from made_runs import send_run
from operator_steps import press, region

MARKUP = '<img src=x onerror="document.title=1"><b id="made">bold</b>'


def hold_a_push(collector, run_id, agent, comment=""):
    """The command is only text for the gate: nothing runs it."""
    arguments = {"command": f"git push --force origin main # {comment}", "id": 2**63 - 1}
    call = {"run_id": run_id, "agent": agent, "tool": "bash", "arguments": arguments}
    return collector.post("/api/v1/gate", call | {"reasoning": comment})["hold_id"]


def test_markup_in_a_span_stays_text(collector, page):
    calls = [(MARKUP, {MARKUP: MARKUP}, MARKUP)]
    trace_id = send_run(collector, MARKUP, MARKUP, calls, **{"gen_ai.conversation.id": MARKUP})
    collector.flush()
    hold_id = hold_a_push(collector, trace_id, MARKUP, MARKUP + "\u202e")
    run = f"/runs/{trace_id}?step={2:016x}&view="
    lists = ["/", "/runs", "/conversations", f"/behaviours?agent={quote(MARKUP)}", "/approvals"]
    for path in [*lists, run, run + "flow", run + "sequence", f"/approvals/{hold_id}"]:
        page.goto(collector.api + path)
        expect(
            page.locator("main").get_by_text(MARKUP).locator("visible=true").first
        ).to_be_visible()
        assert page.locator("main img, #made").count() == 0

    # What is approved must be what was seen: no reversed text, and no rounded number.
    arguments = region(page, "Arguments")
    expect(arguments).to_contain_text("U+202E")
    expect(arguments).to_contain_text(str(2**63 - 1))


class BlankPage(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("content-type", "text/html")
        self.end_headers()
        self.wfile.write(b"<p>Another site</p>")


def test_another_origin_cannot_read_act_or_frame(collector, context):
    hold = f"/api/v1/holds/{hold_a_push(collector, 'f' * 32, 'pusher')}"
    attempt = """([url, options]) =>
        fetch(url, options).then((reply) => reply.text(), () => "refused")"""
    allow = {"method": "POST", "body": '{"decision": "allow"}'}
    with_token = allow | {"headers": {"authorization": f"Bearer {OPERATOR_TOKEN}"}}
    with ThreadingHTTPServer(("127.0.0.1", 0), BlankPage) as site:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        page = context.new_page()
        page.goto(f"http://127.0.0.1:{site.server_port}/")
        site.shutdown()

        for path, options in [("/api/v1/runs", {}), ("/api/v1/events", {}), (hold, with_token)]:
            assert page.evaluate(attempt, [collector.api + path, options]) == "refused"
        # These go out without the browser asking first, and the second needs no token.
        for path in [hold, "/api/v1/flush"]:
            with page.expect_response(collector.api + path) as sent:
                page.evaluate(attempt, [collector.api + path, allow | {"mode": "no-cors"}])
            assert sent.value.status == 403
        assert collector.get(hold)["decision"] == "hold"

        with page.expect_console_message(lambda it: "frame-ancestors" in it.text):
            page.set_content(f'<iframe src="{collector.api}/approvals"></iframe>')
        assert page.frames[1].locator(".sidebar").count() == 0

        # The same request from the console's own origin does act.
        page.goto(collector.api)
        page.evaluate(attempt, [collector.api + hold, with_token])
        assert collector.get(hold, wait=60)["decision"] == "allow"


def test_a_read_token_is_asked_for_and_the_stream_survives_a_restart(start_collector, page):
    token = "the-read-token-of-the-tests"
    collector = start_collector({"auth": {"read_token": token}}, token=token)
    with pytest.raises(ApiError, match="no such route"):
        collector.get("/api/v1/approvals")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(collector.api)
    # To decline the token at first ends nothing for good.
    press(page.get_by_role("dialog"), "Cancel")
    press(page, "Enter the token")
    page.get_by_label("Read token").fill(token)
    press(page, "Continue")
    expect(region(page, "Connect an agent")).to_contain_text(collector.otlp_http)
    expect(page.get_by_role("status")).to_have_text("Live")

    with page.expect_request(lambda request: "last-event-id" in request.headers):
        collector.stop()
    expect(page.get_by_role("status")).to_have_text("Reconnecting")
    collector.start()
    expect(page.get_by_role("status")).to_have_text("Live")
    send_run(collector, "first", "Say hello", [("greet", {}, "hello")])
    collector.flush()
    expect(region(page, "Agents")).to_contain_text("first")
    assert all(url.startswith(collector.api) and token not in url for url in asked)


def test_a_hold_asks_for_the_read_token(start_collector, page):
    collector = start_collector({"auth": {"read_token": "let-me-read"}})
    hold_id = hold_a_push(collector, "e" * 32, "pusher", "in confidence")
    page.goto(f"{collector.api}/approvals/{hold_id}")
    form = page.get_by_role("dialog")
    expect(form).to_be_visible()
    assert "in confidence" not in page.content()
    form.get_by_label("Read token").fill("let-me-read")
    press(form, "Continue")
    expect(region(page, "Arguments")).to_contain_text("in confidence")
