"""Langfuse's own SDK sends traces and scores, with only its base URL changed."""

import subprocess
import sys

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


def test_scores_become_evaluations_and_other_calls_are_told_why_not(collector):
    keys = {"LANGFUSE_PUBLIC_KEY": "any", "LANGFUSE_SECRET_KEY": "any"}
    environment = collector.environment(LANGFUSE_BASE_URL=collector.otlp_http, **keys)
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        env=environment,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert done.returncode == 0, done.stderr
    assert "does not serve /api/public/v2/prompts/greeting" in done.stdout
    assert "one on a session or a dataset run is not taken" in done.stderr

    [run] = collector.runs("concierge")
    [step] = run["steps"]
    seen = {
        it["name"]: (it["score"], it["label"], it["explanation"], it["failed"], it["step_id"])
        for it in run["evaluations"]
    }
    assert seen == {
        "relevance": (0.9, None, None, False, step["id"]),
        "thumb": (None, "down", "Too slow", True, None),
        "resolved": (0.0, None, None, True, None),
    }
