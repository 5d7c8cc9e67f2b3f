"""pydantic-ai runs live against a scripted model, and the collector reads it exactly."""

import subprocess
import sys
from pathlib import Path

import pytest

from scripted_server import ScriptedServer, completion

SCRIPT = [
    completion(
        "gpt-4o",
        (1000, 0, 50, 20),
        calls=[("c1", "get_weather", {"city": "Paris"}), ("c2", "get_weather", {"city": "Oslo"})],
    ),
    completion("gpt-4o", (1100, 900, 30, 0), calls=[("c3", "ask_guide", {"question": "Sights?"})]),
    (503, {"error": {"message": "The model is overloaded."}}),
    completion("gpt-4o-mini", (200, 0, 11, 0), calls=[("c4", "list_museums", {"city": "Oslo"})]),
    completion("gpt-4o-mini", (240, 128, 7, 0), text="See the ships."),
    completion("gpt-4o", (1200, 1024, 9, 3), text="Oslo."),
    (429, {"error": {"message": "Rate limit reached."}}),
]


@pytest.fixture(scope="module")
def runs(collector):
    with ScriptedServer() as model:
        model.answers = list(SCRIPT)
        program = [sys.executable, Path(__file__).with_name("travel_agent.py"), model.url]
        subprocess.run(program, env=collector.environment(), check=True, timeout=120)
        model.shutdown()
    assert not model.answers
    return collector.runs("trip-planner")


def test_steps(runs):
    _, run = runs
    names = {step["id"]: step["name"] for step in run["steps"]}
    steps = [
        (step["kind"], step["name"], names.get(step["parent_id"]), step["error"])
        for step in run["steps"]
    ]
    assert steps == [
        ("llm", "gpt-4o", None, False),
        ("tool", "get_weather", None, False),
        ("tool", "get_weather", None, False),
        ("llm", "gpt-4o", None, False),
        ("tool", "ask_guide", None, False),
        ("agent", "city-guide", "ask_guide", True),
        ("llm", "gpt-4o-mini", "city-guide", True),
        ("agent", "city-guide", "ask_guide", False),
        ("llm", "gpt-4o-mini", "city-guide", False),
        ("tool", "list_museums", "city-guide", False),
        ("llm", "gpt-4o-mini", "city-guide", False),
        ("llm", "gpt-4o", None, False),
    ]
    tools = [step for step in run["steps"] if step["kind"] == "tool"]
    assert {step["call_id"]: (step["arguments"], step["result"]) for step in tools} == {
        "c1": ({"city": "Paris"}, "Dry in Paris"),
        "c2": ({"city": "Oslo"}, "Dry in Oslo"),
        "c3": ({"question": "Sights?"}, "See the ships."),
        "c4": ({"city": "Oslo"}, '["Oslo Ship Museum"]'),
    }
    assert (run["task"], run["answer"], run["outcome"]) == ("Paris or Oslo?", "Oslo.", "success")


def test_tokens_count_once_though_every_agent_repeats_them(runs):
    _, run = runs
    totals = {
        "input_tokens": 3740,
        "cached_input_tokens": 2052,
        "output_tokens": 107,
        "reasoning_tokens": 23,
    }
    assert {name: run[name] for name in totals} == totals
    assert {name: sum(step[name] for step in run["steps"]) for name in totals} == totals
    assert (run["llm_calls"], run["tool_calls"], run["tool_errors"]) == (6, 4, 0)


def test_a_model_error_that_ends_the_run(runs):
    failed, _ = runs
    [step] = failed["steps"]
    assert (failed["outcome"], failed["input_tokens"]) == ("error", 0)
    assert (step["kind"], step["error"]) == ("llm", True)
    assert "Rate limit reached" in step["error_message"]
    assert "Rate limit reached" in failed["error_message"]
