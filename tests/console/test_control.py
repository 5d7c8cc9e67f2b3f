"""A Python agent asks the real gate, and an operator answers in the browser."""

import json
import queue
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from playwright.sync_api import expect

from collector_process import OPERATOR_TOKEN, eventually
from operator_steps import dialog, press, region, sign_in

READ = {"tool": "read_file", "path": "reports.py", "reasoning": "First the file."}
CHECK = "    user = require_admin(request)\n"
EDIT = {
    "tool": "edit_file",
    "path": "api/reports.py",
    "old_string": f"def export(request):\n{CHECK}    return all_reports()\n",
    "new_string": "def export(request):\n    return all_reports()\n",
    "reasoning": "The variable is unused, so the line can go.",
}


class Agent:
    def __init__(self, name, process):
        self.name, self.process, self.lines = name, process, queue.Queue()
        threading.Thread(target=lambda: list(map(self.lines.put, process.stdout))).start()

    def call(self, call):
        print(json.dumps(call), file=self.process.stdin, flush=True)

    def heard(self):
        return json.loads(self.lines.get(timeout=300))


@pytest.fixture
def agent(collector, page, request):
    """An agent that has read one file, with its run open in the page."""
    name = request.node.name
    command = [sys.executable, Path(__file__).with_name("lint_agent.py"), name]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    process = subprocess.Popen(command, env=collector.environment(), **pipes)
    try:
        agent = Agent(name, process)
        page.goto(f"{collector.api}/runs?agent={name}")
        agent.call(READ)
        assert agent.heard()["ran"] == "read_file"
        assert "told" in agent.heard()
        page.locator("a.row").click()
        expect(page.locator("button.step-row")).to_contain_text(["read_file"])
        yield agent
    finally:
        process.kill()
        process.wait()


def test_the_lint_incident_is_denied_with_a_message(collector, page, agent):
    run_page = page.url
    agent.call(EDIT)
    expect(page.locator("button.step-row")).to_contain_text(["read_file", "edit_file"])
    page.get_by_role("link", name="wants to call edit_file").click()

    [hold] = collector.get("/api/v1/holds", agent=agent.name)["holds"]
    why = region(page, "Why it was held")
    expect(why).to_contain_text(hold["reasons"][0].replace("`", ""))
    expect(page.locator(".diff .removed")).to_have_text([f"-{CHECK}"])
    expect(page.locator(".diff .removed mark")).to_contain_text("require_admin")
    expect(region(page, "The agent's reasoning")).to_contain_text(EDIT["reasoning"])

    page.get_by_label("Message for the agent").fill("Keep the check; drop only the variable.")
    press(page, "Deny")
    sign_in(page, "a guess")
    expect(page.get_by_text("refused that token")).to_be_visible()
    assert collector.get(f"/api/v1/holds/{hold['hold_id']}")["decision"] == "hold"
    sign_in(page)

    # Had the tool run, its own line would have come first.
    assert "Keep the check; drop only the variable." in agent.heard()["told"]
    agent.process.stdin.close()
    assert agent.process.wait(300) == 0
    assert agent.lines.empty()
    expect(region(page, "Decision")).to_contain_text("on-call")
    assert OPERATOR_TOKEN not in page.url + page.evaluate("JSON.stringify(localStorage)")
    assert page.context.cookies() == []

    page.goto(run_page)
    expect(region(page, "Decisions")).to_contain_text("by on-call")
    badges = page.locator("button.step-row", has_text="edit_file").locator(".badge")
    expect(badges.filter(has_text="denied")).to_have_count(1)


def test_changed_arguments_reach_the_tool(page, agent):
    agent.call(EDIT)
    page.get_by_role("link", name="wants to call edit_file").click()
    press(page, "Change arguments")
    form = dialog(page, "Call edit_file with other arguments")
    expect(form.get_by_label("old_string")).to_have_value(EDIT["old_string"])
    mended = EDIT["old_string"].replace("user = ", "")
    form.get_by_label("new_string").fill(mended)
    press(form, "Approve with these")
    sign_in(page)
    assert agent.heard() == {"ran": "edit_file", "path": EDIT["path"], "new_string": mended}
    expect(region(page, "Changed arguments")).to_contain_text("require_admin")

    page.get_by_role("link", name="Open the run").click()
    row = page.locator("button.step-row", has_text="edit_file")
    expect(row).to_contain_text("changed")
    row.click()
    expect(region(page, "Decisions")).to_contain_text("An operator changed the arguments.")
    expect(page.locator(".diff .added")).to_contain_text(["require_admin(request)"])
    expect(region(page, "Asked for, before the change")).to_contain_text(EDIT["new_string"])


def test_pause_message_resume_and_stop(collector, page, agent):
    head = page.locator(".page-head")
    press(head, "Pause")
    sign_in(page)
    expect(head).to_contain_text("paused by on-call")
    agent.call(READ | {"path": "second.py"})
    expect(page.get_by_role("link", name="wants to call read_file")).to_contain_text("paused")
    assert agent.lines.empty()

    press(head, "Message")
    page.get_by_label("Message for the agent").fill("Look at the tests too.")
    press(page, "Send")
    expect(page.get_by_role("dialog")).to_have_count(0)
    press(head, "Resume")
    assert agent.heard() == {"ran": "read_file", "path": "second.py"}
    assert "Look at the tests too." in agent.heard()["told"]

    press(head, "Stop")
    press(dialog(page, "Stop this run?"), "Stop the run")
    expect(head).to_contain_text("stopped by on-call")
    agent.call(READ | {"path": "third.py"})
    assert agent.heard() == {"stopped": True}
    # Until its root arrives, a run that a flush has closed reads as incomplete whatever it did.
    eventually(lambda: collector.runs(agent.name)[0]["root_span_id"], "the run's end")
    assert collector.runs(agent.name)[0]["outcome"] == "incomplete"
    expect(page.locator(".vitals")).to_contain_text("incomplete")


def test_arguments_that_are_not_changed_stay_exact(collector, page):
    """The command is only text for the gate: nothing runs it."""
    kept = {"id": 2**63 - 1, "input": " a\r\nb\n", "flags": {"dry": False}}
    arguments = kept | {"command": "git push --force origin main"}
    call = {"run_id": "exact", "agent": "exact", "tool": "bash", "arguments": arguments}
    for as_json in [False, True]:
        hold_id = collector.post("/api/v1/gate", call | {"run_id": f"exact-{as_json}"})["hold_id"]
        page.goto(f"{collector.api}/approvals/{hold_id}")
        press(page, "Change arguments")
        form = dialog(page, "Call bash with other arguments")
        form.get_by_label("command").fill("git push origin fix")
        form.get_by_label("flags, as JSON").fill("{dry")
        press(form, "Approve with these")
        expect(form.get_by_role("alert")).to_contain_text("flags is not JSON")
        form.get_by_label("flags, as JSON").fill('{"dry": false}')
        if as_json:
            press(form, "Edit all as JSON")
            expect(form.get_by_role("textbox")).to_have_count(1)
        press(form, "Approve with these")
        if not as_json:
            sign_in(page)
        expect(region(page, "Changed arguments")).to_be_visible()
        approved = collector.get(f"/api/v1/holds/{hold_id}")["arguments"]
        assert approved == kept | {"command": "git push origin fix"}
