"""One scripted agent in each of our SDKs, against the real collector and its gate."""

import json
import socket
import subprocess
import sys
import uuid
from contextlib import ExitStack

import pytest

from collector_process import ROOT, Collector, eventually
from scripted_server import ScriptedServer

SDKS = ROOT / "exporter-sdk"
TSX = (SDKS / "typescript/node_modules/tsx/dist/loader.mjs").as_uri()
PROGRAMS = {
    "python": [sys.executable, SDKS / "python/examples/scripted_agent.py"],
    "typescript": ["node", "--import", TSX, SDKS / "typescript/examples/scripted-agent.ts"],
    "rust": [ROOT / "target/debug/examples/scripted_agent"],
}
TOKEN = "ingest-token-of-the-tests"
# Text for the gate to judge: the agents' tools run nothing.
SAFE, HELD, DENIED = "git status", "git push --force origin main", "rm -rf /"


class Agent:
    def __init__(self, collector, language, tool, commands, environment):
        self.collector = collector
        self.name = f"{language}-{uuid.uuid4().hex[:8]}"
        calls = [{"name": tool, "arguments": {"command": command}} for command in commands]
        self.process = subprocess.Popen(
            [*PROGRAMS[language], json.dumps(calls)],
            env=collector.environment(**{"AGENT": self.name} | environment),
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def finish(self):
        """The commands that reached the fake tool, what the model read, and why it stopped."""
        output, errors = self.process.communicate(timeout=120)
        assert self.process.returncode == 0, errors
        lines = [json.loads(line) for line in output.splitlines()]
        ran, read, stopped = (
            [line[key] for line in lines if key in line] for key in ("ran", "read", "stopped")
        )
        return [arguments["command"] for arguments in ran], read, stopped

    def run(self):
        [run] = self.collector.runs(self.name)
        return run

    def hold(self):
        def waiting():
            return self.collector.get("/api/v1/holds", state="waiting", agent=self.name)["holds"]

        return eventually(waiting, "a hold")[0]

    def decide(self, **decision):
        self.collector.operate(f"/api/v1/holds/{self.hold()['hold_id']}", decision)


@pytest.fixture(params=PROGRAMS)
def language(request):
    return request.param


@pytest.fixture
def start(collector, language):
    with ExitStack() as started:

        def start(*commands, on=collector, tool="shell", **environment):
            agent = Agent(on, language, tool, commands, environment)
            started.callback(agent.process.kill)
            return agent

        yield start


def test_a_run_is_read_exactly(start):
    agent = start(SAFE, "ls")
    assert agent.finish() == ([SAFE, "ls"], ["ok", "ok"], [])

    run = agent.run()
    expected = {
        "outcome": "success",
        "task": "Ship it",
        "answer": "Done.",
        "service": "scripted",
        "version": "1.2",
        "user": "u7",
        "llm_calls": 2,
        "input_tokens": 200,
        "cached_input_tokens": 80,
        "output_tokens": 40,
        "reasoning_tokens": 10,
        "flags": [],
    }
    assert {name: run[name] for name in expected} == expected
    assert [step["kind"] for step in run["steps"]] == ["step", "llm", "tool"] * 2
    turn, _, tool = run["steps"][:3]
    assert (tool["parent_id"], tool["call_id"]) == (turn["id"], "call_0")
    assert (tool["name"], tool["arguments"], tool["result"]) == ("shell", {"command": SAFE}, "ok")
    assert (tool["reasoning"], tool["idempotent"]) == ("It is next.", True)


@pytest.mark.parametrize("language", ["python", "typescript"])
def test_grpc(collector, start):
    agent = start(
        SAFE, OTEL_EXPORTER_OTLP_PROTOCOL="grpc", OTEL_EXPORTER_OTLP_ENDPOINT=collector.otlp_grpc
    )
    agent.finish()
    assert agent.run()["tool_calls"] == 1


def test_an_operator_watches_denies_and_changes_calls(collector, start):
    agent = start(DENIED, HELD, f"{HELD} --tags")
    hold = agent.hold()
    assert hold["reasoning"] == "It is next."

    def shows_as_running():
        listed = collector.get("/api/v1/runs", agent=agent.name)["runs"]
        steps = collector.get(f"/api/v1/runs/{hold['run_id']}")["steps"] if listed else []
        return any(step["running"] and step["call_id"] == "call_1" for step in steps)

    eventually(shows_as_running, "the held call to show in its run")
    agent.decide(decision="deny", message="Open a pull request.")
    agent.decide(decision="allow", arguments={"command": "git push origin fix"})

    ran, (critical, denied, changed), _ = agent.finish()
    assert ran == ["git push origin fix"]
    assert critical != "ok"
    assert denied.count("Open a pull request.") == 1
    assert changed.startswith("ok")
    run = agent.run()
    assert run["tool_calls"] == 3
    last = run["steps"][-1]
    assert (last["changed_arguments"]["command"], last["risk"] < 60) == (ran[0], True)
    assert last["arguments"] == {"command": f"{HELD} --tags"}


def test_the_next_question_sees_the_last_result_without_its_span(start):
    # The fake tool answers "ok", and no span leaves. Only a known result makes paging a loop.
    agent = start(*["next"] * 4, tool="next_page", OTEL_TRACES_EXPORTER="none")
    ran, read, _ = agent.finish()
    assert (len(ran), "no progress" in read[-1]) == (3, True)


def test_an_operator_pauses_messages_resumes_and_stops(collector, start):
    agent = start(HELD, SAFE, f"{HELD} --tags", "ls")
    run_id = agent.hold()["run_id"]

    def order(action, message=None, **target):
        body = {"action": action, "message": message, "by": "ana"}
        collector.operate("/api/v1/controls", body | (target or {"run_id": run_id}))

    order("pause")
    agent.decide(decision="allow")
    paused = agent.hold()
    assert (paused["arguments"], paused["rules"]) == ({"command": SAFE}, ["gate.paused"])
    order("message", "Use staging.")
    order("resume")
    assert agent.hold()["arguments"] == {"command": f"{HELD} --tags"}
    order("stop", "Abort everything.", agent=agent.name)

    ran, read, [stopped] = agent.finish()
    assert ran == [HELD, SAFE]
    assert [text.count("Use staging.") for text in read] == [0, 1]
    assert stopped.count("Abort everything.") == 1
    run = agent.run()
    assert run["outcome"] == "incomplete"

    def alerted():
        alerts = collector.get("/api/v1/alerts", agent=agent.name)["alerts"]
        return sorted(it["labels"]["finding_id"] for it in alerts if it["rule"] == "RiskyStep")

    # The gate tells of a held call before its span does, and that is one finding, with one alert.
    risky = sorted(it["id"] for it in run["findings"] if it["severity"] == "high")
    eventually(lambda: set(alerted()) >= set(risky), "the alerts")
    assert (alerted(), len(risky)) == (risky, 2)
    holds = collector.get("/api/v1/holds", agent=agent.name)["holds"]
    assert [hold["abandoned_at"] for hold in holds] == [None] * 3

    order("resume", agent=agent.name)
    assert start(SAFE, AGENT=agent.name).finish() == ([SAFE], ["ok"], [])


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    config = {"auth": {"ingest_token": TOKEN}}
    with Collector(tmp_path_factory.mktemp("locked"), config, token=TOKEN) as collector:
        yield collector


def test_the_token_opens_both_doors_and_a_wrong_one_never_fails_open(locked, start):
    right = start(SAFE, on=locked, SPANWARDEN_TOKEN=TOKEN)
    wrong = start(SAFE, on=locked, SPANWARDEN_TOKEN="wrong")
    assert right.finish()[0] == [SAFE]
    assert right.run()["tool_calls"] == 1
    output, errors = wrong.process.communicate(timeout=120)
    assert not output
    assert "check SPANWARDEN_TOKEN" in errors


def test_the_token_is_not_sent_to_another_backend(locked, start):
    with ScriptedServer("127.0.0.2") as vendor:
        settings = {"SPANWARDEN_TOKEN": TOKEN, "OTEL_EXPORTER_OTLP_ENDPOINT": vendor.url}
        assert start(SAFE, on=locked, **settings).finish()[0] == [SAFE]
        vendor.shutdown()
    sent = {(path, headers["authorization"]) for path, headers, _ in vendor.exports}
    assert sent == {("/v1/traces", None), ("/v1/logs", None)}


def test_an_absent_collector(start):
    # Bound and not listening, so the port is ours and refuses connections.
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        away = f"http://127.0.0.1:{closed.getsockname()[1]}"
        addresses = {"SPANWARDEN_API": away, "OTEL_EXPORTER_OTLP_ENDPOINT": away}
        addresses["OTEL_EXPORTER_OTLP_TIMEOUT"] = "1"
        opened, shut = start(SAFE, **addresses), start(SAFE, SPANWARDEN_FAIL="closed", **addresses)
        assert opened.finish()[0] == [SAFE]
        ran, [read], _ = shut.finish()
    assert not ran
    assert "cannot be reached" in read


def test_a_new_agent_has_no_experience(locked):
    program = "import spanwarden; print(repr(spanwarden.experience('Fix a&b', agent='new')))"
    environment = locked.environment(SPANWARDEN_TOKEN=TOKEN)
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True)
    assert (done.stdout.strip(), done.stderr) == (b"''", b"")
