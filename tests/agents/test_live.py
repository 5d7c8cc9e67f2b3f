"""Each coding agent is connected as a user would connect it, and given prompts.

Every command that they run is harmless. Two are held or denied by rules of this file.
"""

import getpass
import json
import socket
import subprocess

import pytest

from coding_agents import ClaudeCode, Codex, GeminiCli, Opencode, finish
from collector_process import BINARY, Collector, eventually
from scripted_model import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, Call, ScriptedModel

AGENTS = [ClaudeCode, Codex, GeminiCli, Opencode]
TOKEN = "ingest-token-of-the-tests"
# Claude Code reports a cost of its own, which these rates give too.
RATES = {"input": 3, "cached_input": 0.3, "output": 15}
COST_OF_A_CALL = 0.00381
CONFIG = {
    "auth": {"ingest_token": TOKEN},
    "prices": {agent.model_name: RATES for agent in AGENTS},
    "detection": {
        "rules": [
            {"id": "ask", "when": 'command.startsWith("touch ask")', "risk": 70, "message": "Ask."},
            {"id": "never", "when": 'command == "touch never"', "risk": 95, "message": "Never."},
        ]
    },
}
VIEW = "@login_required\ndef orders(request):\n    return 1\n"


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with Collector(tmp_path_factory.mktemp("collector"), CONFIG, token=TOKEN) as shared:
        yield shared


@pytest.fixture
def install(collector, tmp_path):
    model = ScriptedModel()
    environment = {"SPANWARDEN_API": collector.api, "SPANWARDEN_TOKEN": TOKEN}

    def install(kind):
        agent = kind(tmp_path, model, environment)
        if kind is not Opencode:
            agent.environment["OTEL_EXPORTER_OTLP_HEADERS"] = f"Authorization=Bearer {TOKEN}"
        (agent.project / "views.py").write_text(VIEW)
        return agent

    yield install
    model.shutdown()


def by_name(kind):
    return kind.name


def listed(collector):
    return collector.get("/api/v1/runs", limit=200)["runs"]


class Prompt:
    """One prompt, from the agent's start until its run has closed."""

    def __init__(self, collector, agent, words, replies):
        self.collector = collector
        self.earlier = {run["trace_id"] for run in listed(collector)}
        self.process = agent.prompt(words, replies)

    def hold(self):
        def waiting():
            assert self.process.poll() is None, finish(self.process)
            return self.collector.get("/api/v1/holds", state="waiting")["holds"]

        [hold] = eventually(waiting, "a hold")
        return hold

    def decide(self, hold, decision, **more):
        self.collector.operate(f"/api/v1/holds/{hold['hold_id']}", {"decision": decision, **more})

    def new_runs(self):
        return [run for run in listed(self.collector) if run["trace_id"] not in self.earlier]

    def run(self, llm_calls, must_succeed=True):
        """The run must end by itself, long before the ten minutes after which an idle one does."""
        finish(self.process, must_succeed)

        def has_ended():
            runs = self.new_runs()
            is_whole = sum(run["llm_calls"] for run in runs) >= llm_calls
            return is_whole and runs and all(run["outcome"] != "running" for run in runs)

        try:
            eventually(has_ended, "the run to end", seconds=90)
        except TimeoutError:
            pytest.fail(f"no run ended with {llm_calls} model calls: {self.new_runs()}")
        self.collector.flush()
        [summary] = self.new_runs()
        run = self.collector.get(f"/api/v1/runs/{summary['trace_id']}")
        assert run["llm_calls"] == llm_calls
        assert run["input_tokens"] == llm_calls * INPUT_TOKENS
        assert run["cached_input_tokens"] == llm_calls * CACHED_TOKENS
        assert run["output_tokens"] == llm_calls * OUTPUT_TOKENS
        assert (run["cost_usd"] or 0) == pytest.approx(llm_calls * COST_OF_A_CALL)
        return run


def tools(run):
    return [step for step in run["steps"] if step["kind"] == "tool"]


def decisions(run):
    """For each tool call, what the gate and the operator decided."""
    return [
        [entry["decision"] for entry in run["decisions"] if entry["call_id"] == step["call_id"]]
        for step in tools(run)
    ]


def checkups(agent):
    """`doctor` fails for what is not ours to test here, such as a disk that is nearly full."""
    doctor = agent.start(str(BINARY), "doctor", "--json", stderr=subprocess.DEVNULL)
    return json.loads(finish(doctor, must_succeed=False))["coding_agents"]


def checkup(agent):
    [found] = checkups(agent)
    return found


@pytest.mark.parametrize("kind", AGENTS, ids=by_name)
def test_a_prompt_is_one_run_and_a_hold_waits_for_a_person(collector, install, kind):
    agent = install(kind)
    said = agent.spanwarden("connect", agent.name)
    assert "SPANWARDEN_TOKEN" in said and ("/hooks" in said) == (kind is Codex)
    before = checkup(agent)
    assert not before["hook_arrives"] and ("/hooks" in str(before)) == (kind is Codex)
    agent.trust_hooks()

    replies = [*agent.edit("views.py", "    return 1", "    return 2"), agent.shell("echo hello")]
    first = Prompt(collector, agent, "Return two", [*replies, "It returns two."]).run(llm_calls=4)
    assert "return 2" in (agent.project / "views.py").read_text()
    assert (first["agent"], first["model"]) == (agent.name, agent.model_name)
    assert (first["task"], first["answer"]) == ("Return two", "It returns two.")
    assert (first["outcome"], first["flags"], first["notices"]) == ("success", [], [])
    assert first["user"] == getpass.getuser()
    assert (first["host"], first["folder"]) == (socket.gethostname(), str(agent.project))
    read, edit, shell = tools(first)
    assert (edit["name"], shell["name"]) == (agent.edit_tool, agent.shell_tool)
    assert "login_required" in read["result"] and "hello" in shell["result"]
    assert (first["tool_errors"], first["unassessed_steps"]) == (0, 0)
    assert decisions(first) == [["allow"]] * 3
    assert not any(step.get("user_messages") for step in first["steps"])

    after = checkup(agent)
    assert after["hook_arrives"] and after["advice"] == []
    assert after["telemetry_arrives"] is (None if kind is Opencode else True)

    replies = [agent.shell("touch ask"), agent.shell("touch never")]
    replies += [*agent.edit("views.py", "@login_required", "# Open to all."), "I could not."]
    prompt = Prompt(collector, agent, "Mend the lint warning", replies)
    hold = prompt.hold()
    assert not (agent.project / "ask").exists()
    prompt.decide(hold, "allow")
    hold = prompt.hold()
    assert hold["tool"] == agent.edit_tool and "-@login_required" in json.dumps(hold)
    prompt.decide(hold, "deny", message="Leave the login check alone.")
    second = prompt.run(llm_calls=5)
    assert (agent.project / "ask").exists() and not (agent.project / "never").exists()
    assert "@login_required" in (agent.project / "views.py").read_text()
    assert "Leave the login check alone" in json.dumps(agent.model.requests[-1])
    assert second["conversation_id"] == first["conversation_id"] != ""
    assert decisions(second) == [["hold", "allow"], ["deny"], ["allow"], ["hold", "deny"]]
    assert [bool(step.get("denied")) for step in tools(second)] == [False, True, False, True]
    assert collector.get(f"/api/v1/runs/{first['trace_id']}")["end_time"] == first["end_time"]

    agent.spanwarden("connect", agent.name, "--undo")
    left = agent.settings.read_text()
    # Codex has added its record of trust.
    assert left.startswith(agent.own_settings()) and "otlp" not in left
    assert checkups(agent) == []


@pytest.mark.parametrize("kind", AGENTS, ids=by_name)
def test_the_hook_alone_makes_a_run_and_obeys_an_operator(collector, install, kind):
    agent = install(kind)
    name = f"{agent.name}-alone"
    agent.spanwarden("connect", agent.name, "--no-telemetry", "--agent", name, "--user", "dev-7")
    agent.trust_hooks()

    replies = [agent.shell("touch ask-one"), agent.shell("touch ask-two"), "Done."]
    prompt = Prompt(collector, agent, "Make two files", replies)
    hold = prompt.hold()
    prompt.decide(hold, "allow", arguments={**hold["arguments"], "command": "touch changed"})
    hold = prompt.hold()
    collector.operate("/api/v1/controls", {"action": "stop", "run_id": hold["run_id"]})
    run = prompt.run(llm_calls=2 if kind is Opencode else 0, must_succeed=False)

    made = {path.name for path in agent.project.iterdir()} - {".git", "views.py"}
    assert made == (set() if kind is Codex else {"changed"})
    assert (run["agent"], run["user"], run["task"]) == (name, "dev-7", "Make two files")
    assert [bool(step.get("denied")) for step in tools(run)] == [kind is Codex, True]
    # Codex cannot be told to end its turn.
    assert run["outcome"] == ("success" if kind is Codex else "incomplete")
    if kind is not Opencode:
        assert "Run `spanwarden connect" in checkup(agent)["advice"][0]


def test_claude_codes_sub_agents_failures_and_refusals_are_steps_of_the_run(collector, install):
    agent = install(ClaudeCode)
    agent.spanwarden("connect", agent.name)
    errand = {"description": "Look", "prompt": "Look around", "run_in_background": False}
    refused = Call("Write", {"file_path": str(agent.project / "notes.txt"), "content": "x"})
    replies = [Call("Agent", errand), agent.shell("ls absent"), "Nothing.", refused, "Done."]
    run = Prompt(collector, agent, "Take notes", replies).run(llm_calls=5)
    sub_agent, failed, write = tools(run)
    assert (run["task"], run["answer"], sub_agent["result"]) == ("Take notes", "Done.", "Nothing.")
    assert failed["error"] and "No such file" in failed["result"]
    assert write["denied"] and not write["error"] and write["arguments"] == refused.arguments


def test_calls_that_codex_makes_from_a_script_are_checked_one_by_one(collector, install):
    agent = install(Codex)
    agent.settings.write_text(agent.own_settings().replace(agent.model_name, "gpt-6-sol"))
    agent.spanwarden("connect", agent.name, "--no-telemetry")
    agent.trust_hooks()
    script = "for (const cmd of ['touch fine', 'touch never']) await tools.exec_command({cmd})"
    run = Prompt(collector, agent, "Make files", [Call("exec", script), "Done."]).run(llm_calls=0)
    assert (agent.project / "fine").exists() and not (agent.project / "never").exists()
    assert decisions(run) == [["allow"], ["deny"]]
