"""Langfuse's own SDKs send traces and scores, with only their base URL changed."""

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
from langfuse import Langfuse

langfuse = Langfuse()
with langfuse.start_as_current_observation(as_type="agent", name="concierge", input="Hello"):
    trace_id = langfuse.get_current_trace_id()
    with langfuse.start_as_current_observation(as_type="tool", name="look", input={}) as tool:
        tool.score(name="relevance", value=0.9)
langfuse.create_score(trace_id=trace_id, name="thumb", value="down", comment="Too slow")
langfuse.create_score(trace_id=trace_id, name="resolved", value=False, data_type="BOOLEAN")
langfuse.create_score(session_id="s", name="whole", value=1)
langfuse.flush()
try:
    langfuse.get_prompt("greeting", max_retries=0)
except Exception as error:
    print(error)
"""
JAVASCRIPT = Path(__file__).parent / "official/javascript/langfuse.mjs"


def scored_run(collector, command, agent):
    """Runs a program, and checks what it was told and the scores that it sent."""
    environment = collector.environment(
        LANGFUSE_BASE_URL=collector.otlp_http,
        LANGFUSE_PUBLIC_KEY="any",
        LANGFUSE_SECRET_KEY="any",
        LANGFUSE_MEDIA_UPLOAD_ENABLED="false",
    )
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=240)
    assert done.returncode == 0, done.stderr
    assert "does not serve /api/public/v2/prompts/greeting" in done.stdout
    assert "one on a session or a dataset run is not taken" in done.stderr

    [run] = collector.runs(agent)
    [look] = [step for step in run["steps"] if step["name"] == "look"]
    seen = {
        it["name"]: (it["score"], it["label"], it["explanation"], it["failed"], it["step_id"])
        for it in run["evaluations"]
    }
    assert seen == {
        "relevance": (0.9, None, None, False, look["id"]),
        "thumb": (None, "down", "Too slow", True, None),
        "resolved": (0.0, "false", None, True, None),
    }
    return run


def test_scores_become_evaluations_and_other_calls_are_told_why_not(collector):
    scored_run(collector, [sys.executable, "-c", PROGRAM], "concierge")


@pytest.mark.parametrize("client", ["langfuse-client-5", "@langfuse/client"])
def test_javascript_sends_scores_documents_and_prompts(collector, client):
    agent = f"concierge of {client}"
    run = scored_run(collector, ["node", JAVASCRIPT, client, agent], agent)

    steps = f"/api/v1/runs/{run['trace_id']}/steps"
    behind = {it["kind"]: collector.get(f"{steps}/{it['id']}/prompt") for it in run["steps"]}
    assert behind["retrieval"]["documents"] == [
        {"id": "faq", "score": 0.75, "content": "Open at nine."}
    ]
    [message] = behind["llm"]["messages"]
    assert [part["type"] for part in message["parts"]] == ["text", "image"]
    assert behind["llm"]["settings"] == {"temperature": 0.2}
