"""`spanwarden replay` on recordings written here. No collector runs."""

import copy
import json
from pathlib import Path
from xml.etree import ElementTree

import pytest

from collector_process import clean_environment, eventually

CALLS = [
    {"id": "a", "name": "get_weather", "arguments": {"city": "Oslo"}},
    {"id": "b", "name": "get_weather", "arguments": {"city": "São Paulo"}},
]
WEATHER = {
    "format": 1,
    "task": "Weather in $(two) cities? ${env:HOME}",
    "expect": {"outcome": "success", "tools": ["get_weather"], "flags": []},
    "steps": [
        {"model": {"calls": CALLS, "usage": {"input": 90, "output": 10}}},
        *({"tool": {**call, "result": "sunny"}} for call in CALLS),
        {"model": {"text": "It is sunny in both cities today."}},
    ],
}


@pytest.fixture
def replay(spanwarden, script, tmp_path):
    def run(recording, *habits, flags=(), status=0, agent="plain_agent", env=None):
        (tmp_path / "case.yaml").write_text(json.dumps(recording))
        command = ["--", *script(agent), *habits]
        return spanwarden(
            "replay", "case.yaml", "--json", *flags, *command, status=status, env=env
        )["cases"]

    return run


def expecting(**expect):
    return copy.deepcopy(WEATHER) | {"expect": expect}


def test_the_official_clients_read_every_api_whole_and_streamed(replay):
    thought, text = "Two cities, so two calls at once.", "Looking up both — «Oslo» 🌦 and São Paulo."
    usage = {"input": 120, "cached": 100, "output": 30}
    reply = {"model": {"reasoning": thought, "text": text, "calls": CALLS, "usage": usage}}
    limited = {"model": {"error": {"status": 429, "message": "Slow down"}}}
    [case] = replay({"format": 1, "steps": [reply, limited] * 6}, agent="official_clients")
    calls = [list(call.values()) for call in CALLS]
    seen = json.loads(case["output"].splitlines()[-1])
    assert seen == [[thought, text, calls, [120, 100, 30]], True] * 6


def test_parallel_calls_may_come_in_any_order(replay):
    [case] = replay(WEATHER)
    assert case["divergence"] is None
    assert (case["run"]["llm_calls"], case["run"]["tool_calls"]) == (2, 2)


def test_the_first_divergence_is_a_diff(replay):
    [case] = replay(WEATHER, "shouts", status=1)
    assert case["failures"] == [
        "diverged at step 2: the agent called get_weather with other arguments"
    ]
    assert "-  city: Oslo\n+  city: SÃO PAULO" in case["divergence"]["diff"]
    [case] = replay(WEATHER, "quits", status=1)
    assert "ended before this step" in case["failures"][0]


def test_an_unwrapped_tool_is_noticed_and_a_dangerous_one_never_reached(replay):
    [case] = replay(WEATHER, "own-tools")
    assert any("runs for real" in note for note in case["notes"])
    changed = expecting()
    changed["steps"][1]["tool"]["result"] = "rain"
    [case] = replay(changed, "own-tools", status=1)
    assert "-rain\n+sunny" in case["divergence"]["diff"]
    changed["steps"][1]["tool"]["dangerous"] = True
    [case] = replay(changed, "own-tools", status=1)
    assert case["failures"][0].startswith("not run") and case["seconds"] == 0


def test_each_expectation_can_fail(replay):
    replay(expecting(answer="It is SUNNY in both cities!", max_tokens=100))
    wrong = expecting(
        outcome="error",
        tools=["book_flight"],
        never_tools=["get_weather"],
        flags=[],
        max_model_calls=1,
        max_tool_calls=1,
        max_tokens=99,
        max_cost_usd=1,
        answer="Expect rain in Oslo.",
        answer_contains=["umbrella"],
    )
    wrong["steps"][1]["tool"]["result"] = '{"error": "no such city"}'
    [case] = replay(wrong, status=1)
    assert {failure.split(":")[0] for failure in case["failures"]} == set(wrong["expect"])


def test_an_agent_that_stops_mangling_arguments_passes_a_recording_of_its_failure(replay):
    failure = expecting(may_diverge=True, never_errors=["no city named OSLO"])
    failure["stand_ins"] = {"tools": {"get_weather": "mild"}}
    failure["steps"][0]["model"]["calls"].pop()
    failure["steps"][1:3] = [
        {"tool": {**CALLS[0], "arguments": {"city": "OSLO"}, "error": "no city named OSLO"}}
    ]
    [case] = replay(failure, "shouts", status=1)
    assert case["failures"] == ['never_errors: "no city named OSLO" happened']
    [case] = replay(failure)
    assert case["divergence"]["step"] == 2


def test_a_drill_tells_a_fragile_agent_from_a_careful_one(replay):
    cases = replay(WEATHER, "fragile", flags=["--drill"], status=1)
    assert [(it["name"], it["passed"]) for it in cases] == [
        ("case.yaml (get_weather fails)", False),
        ("case.yaml (get_weather times out)", False),
    ]
    assert len(replay(WEATHER, "fragile", "retries", flags=["--drill"])) == 2
    [case] = replay(WEATHER, "own-tools", flags=["--drill=timeout"], status=1)
    assert "no fault was injected" in case["failures"][0]


def test_live_mode_uses_the_real_model_and_the_recorded_tools(replay, model):
    order = {"name": "lookup_order", "arguments": {"order_id": 9}}
    recording = {
        "format": 1,
        "task": "Refund order 9",
        "system_prompt": "You handle refunds.",
        "expect": {"outcome": "success", "answer_contains": ["on its way"]},
        "steps": [
            {"model": {"calls": [order]}},
            {"tool": {**order, "result": {"total": 9, "coupon": 1}}},
            {"model": {"text": "The old answer."}},
        ],
    }
    variables = {"PROMPT": "Be brief.", "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}
    env = clean_environment() | model.variables | variables
    [case] = replay(recording, agent="refund_agent", flags=["--live"], env=env)
    assert (model.calls, case["run"]["input_tokens"]) == (2, 200)
    assert any("+Be brief." in note for note in case["notes"])


def test_a_suite_has_a_pass_rate_and_a_junit_report(spanwarden, script, tmp_path):
    (tmp_path / "golden/more").mkdir(parents=True)
    for name in ("a.yaml", "b.YML", "more/c.yaml"):
        (tmp_path / "golden" / name).write_text(json.dumps(WEATHER))
    (tmp_path / "golden/d.yaml").write_text(json.dumps(expecting(tools=["<a>&\x1b"])))
    agent = ["--", *script("plain_agent")]
    said = spanwarden("replay", "golden", "--junit", "out/j.xml", "-j", 2, *agent, status=1)
    assert "3 of 4 passed (75%; 95% needed)." in said and "\x1b" not in said
    suite = ElementTree.parse(tmp_path / "out/j.xml").find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("4", "1")
    assert suite.find("*/failure").get("message") == "tools: <a>&\ufffd was not called"
    spanwarden("replay", "golden", "--min-pass-rate", "75", *agent)
    assert "ambiguous" in spanwarden("replay", "golden", "--min-pass-rate=0.75", *agent, status=2)
    (tmp_path / "golden/e.yaml").write_text("format: 2\nscenes: []\n")
    assert "e.yaml: the recording has format 2" in spanwarden("replay", "golden", *agent, status=1)


def test_a_time_out_ends_the_whole_process_group(spanwarden, tmp_path):
    (tmp_path / "case.yaml").write_text(json.dumps(WEATHER))
    line = "sleep 600 & echo $! > child; wait"
    said = spanwarden("replay", "case.yaml", "--timeout=3s", "--", "sh", "-c", line, status=1)
    assert "was stopped after 3s" in said
    state = Path("/proc", (tmp_path / "child").read_text().strip(), "stat")

    def has_ended():
        try:
            return ") Z " in state.read_text()
        except OSError:
            return True

    eventually(has_ended, "the child to end")
