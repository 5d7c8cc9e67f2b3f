"""`spanwarden record` on what real stacks send."""

import json
import subprocess
import urllib.request

from collector_process import ROOT

CAPTURES = ROOT / "collector/tests/captures"


def test_every_stacks_runs_record_and_replay(start_collector, spanwarden, script, tmp_path):
    collector = start_collector()
    for body in sorted(CAPTURES.glob("*/failure/[0-9]*")):
        url = f"{collector.otlp_http}/v1/{body.name.split('.')[1]}"
        headers = {
            "content-type": f"application/{'json' if body.suffix == '.json' else 'protobuf'}"
        }
        urllib.request.urlopen(urllib.request.Request(url, body.read_bytes(), headers)).close()
    collector.flush()
    runs = [run["trace_id"] for run in collector.get("/api/v1/runs")["runs"]]
    assert len(runs) == len(list(CAPTURES.glob("*/failure")))
    spanwarden("record", *runs, "-o", "golden", env=collector.environment())

    # Even an agent on another stack goes the recorded way to the recorded end.
    flags = ["--json", "--min-pass-rate=0"]
    cases = spanwarden("replay", "golden", *flags, "--", *script("plain_agent"))["cases"]
    for file in CAPTURES.glob("*/failure/expected.json"):
        truth = json.loads(file.read_text())
        [case] = [it for it in cases if truth["trace_ids"][0][:16] in it["name"]]
        assert case["divergence"] is None, truth["stack"]
        assert case["run"]["llm_calls"] == truth["llm_calls"], truth["stack"]
        # This stack's answer is the result of a tool, which only its own telemetry would show.
        missed = ["answer"] if truth["stack"].startswith("smolagents") else []
        assert [it.split(":")[0] for it in case["failures"]] == missed, case

    with urllib.request.urlopen(f"{collector.api}/api/v1/runs/{runs[0]}/recording") as download:
        name = download.headers.get_filename()
        assert download.read() == (tmp_path / "golden" / name).read_bytes()


def test_a_crash_before_the_first_tool_is_reproduced(collector, spanwarden, script, model):
    variables = {"PROMPT": "Guess.", "AGENT": "guesser", "SPANWARDEN_TASK": "Refund order 7"}
    env = collector.environment(**variables, **model.variables)
    subprocess.run(script("refund_agent"), env=env, capture_output=True)
    [run] = collector.runs("guesser")
    spanwarden("record", run["trace_id"], "-o", "crash.yaml", env=env)
    command = ["--", *script("refund_agent")]
    [case] = spanwarden("replay", "crash.yaml", "--json", *command, env=env)["cases"]
    assert (case["run"]["outcome"], case["divergence"], case["notes"]) == ("error", None, [])


def test_a_run_without_content_names_the_setting(collector, spanwarden, script, model):
    setting = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
    variables = {setting: "false", "AGENT": "discreet", "SPANWARDEN_TASK": "Refund order 7"}
    env = collector.environment(**variables, **model.variables)
    subprocess.run(script("refund_agent"), env=env, check=True)
    [run] = collector.runs("discreet")
    assert f"Set {setting}=" in spanwarden("record", run["trace_id"], env=env, status=1)
