"""The collector against the real Alertmanager and promtool. scripts/suites/alerts runs these."""

import json
import re
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest

from collector_process import Collector, eventually

AGENT = 'an "agent"\\\n'


def fetch(url, body=None):
    request = urllib.request.Request(url, body, {"content-type": "application/json"})
    with urllib.request.urlopen(request, timeout=60) as response:
        return response.read().decode()


def send_run(collector, number, *, failed=False, command="ls"):
    """The command is text for the detectors."""
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "bash",
        "gen_ai.tool.call.arguments": json.dumps({"command": command}),
        "gen_ai.tool.call.result": "done",
    }
    span = {
        "traceId": f"{number:032x}",
        "spanId": f"{number:016x}",
        "name": "execute_tool bash",
        "startTimeUnixNano": time.time_ns() - 2 * 10**9,
        "endTimeUnixNano": time.time_ns() - 10**9,
        "attributes": [{"key": k, "value": {"stringValue": v}} for k, v in attributes.items()],
        "status": {"code": 2 if failed else 1},
    }
    resource = {"attributes": [{"key": "service.name", "value": {"stringValue": AGENT}}]}
    request = {"resourceSpans": [{"resource": resource, "scopeSpans": [{"spans": [span]}]}]}
    fetch(f"{collector.otlp_http}/v1/traces", json.dumps(request).encode())


@pytest.fixture
def alertmanager(tmp_path):
    """Its address, and a function that starts it."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    config = tmp_path / "alertmanager.yaml"
    config.write_text("{route: {receiver: nobody}, receivers: [{name: nobody}]}")
    command = ["prometheus-alertmanager", f"--config.file={config}", "--cluster.listen-address="]
    command += [f"--storage.path={tmp_path / 'kept'}", f"--web.listen-address={address}"]
    started = []
    yield f"http://{address}", lambda: started.append(subprocess.Popen(command))
    for process in started:
        process.terminate()
        process.wait(60)


def test_alertmanager_and_prometheus_understand_us(tmp_path, alertmanager):
    url, start = alertmanager
    rule = {
        "alert": "Failing",
        "expr": "error_rate > 50%",
        "labels": {"team": "ml"},
        "annotations": {"runbook_url": "https://wiki.example/failing"},
    }
    (tmp_path / "rules.yaml").write_text(json.dumps({"rules": [rule]}))
    alerts = {
        "rule_files": ["rules.yaml"],
        "evaluation_interval": "1s",
        "receivers": [{"name": "am", "type": "alertmanager", "url": url}],
    }

    def held():
        listed = json.loads(fetch(f"{url}/api/v2/alerts"))
        return {alert["labels"]["alertname"]: alert for alert in listed}

    def receiver():
        return collector.get("/api/v1/alerts/rules")["receivers"][0]

    config = {"public_url": "https://warden.example", "alerts": alerts}
    with Collector(tmp_path, config) as collector:
        send_run(collector, 1, failed=True, command="rm -rf /")
        assert url.removeprefix("http://") not in eventually(
            lambda: receiver()["error"], "an error"
        )
        start()
        eventually(lambda: receiver()["sent_at"], "a retry", seconds=200)
        eventually(lambda: {"Failing", "CriticalFinding"} <= held().keys(), "both alerts")

        failing, finding = held()["Failing"], held()["CriticalFinding"]
        assert failing["labels"] == {
            "alertname": "Failing",
            "agent": AGENT,
            "severity": "warning",
            "source": "live",
            "team": "ml",
        }
        assert failing["annotations"]["runbook_url"] == "https://wiki.example/failing"
        assert "error_rate is 100%" in failing["annotations"]["summary"]
        assert finding["generatorURL"] == f"https://warden.example/runs/{1:032x}"

        send_run(collector, 2)
        eventually(lambda: "Failing" not in held(), "it to resolve")
        assert collector.operate("/api/v1/alerts/test")["results"][0]["error"] is None
        assert {"CriticalFinding", "Test"} <= held().keys()

        def measured():
            text = fetch(f"{collector.api}/metrics")
            return text if "spanwarden_agent_runs{" in text else None

        text = eventually(measured, "the measures")

    rules = (Path(__file__).parent.parent / "prometheus.yaml").read_text()
    exposed = set(re.findall(r"^spanwarden_\w+", text, re.MULTILINE))
    assert set(re.findall(r"spanwarden_\w+", rules)) - exposed == set()
    # Status 3 is advice on style, and 1 is text that Prometheus cannot read.
    read = subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=False)
    assert read.returncode in (0, 3)
