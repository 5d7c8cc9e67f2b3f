"""Two collectors behind the OpenTelemetry Collector's load-balancing exporter."""

import argparse
import json
import random
import re
import threading
import urllib.request
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import contenders
import traffic
from collector_process import Collector, eventually
from contenders import Engine
from measure import post_each
from webhook import Webhook

RUNS = 200
ROUNDS = 10
# Every tenth run also has a step that raises a finding's alert.
RISKY_EVERY = 10
RULES = [
    {"alert": "ForcePush", "finding": {"rule": "shell.git.force_push"}},
    # Neither collector sees this many runs by itself.
    {"alert": "AllRuns", "expr": f"runs >= {RUNS}", "window": "1h"},
]


def workload() -> tuple[list[bytes], list[str]]:
    """Requests in which all runs take turns, and the trace ids of the risky runs."""
    rng = random.Random(1)
    runs = [traffic.run(rng, ROUNDS) for _ in range(RUNS)]
    risky = runs[::RISKY_EVERY]
    for run in risky:
        run[1].ClearField("attributes")
        run[1].attributes.extend(traffic.run(rng, 1, command=traffic.RISKY)[1].attributes)
    spans = (span for turn in zip(*runs, strict=True) for span in turn)
    return list(traffic.requests(spans)), [run[0].trace_id.hex() for run in risky]


def watch(collector: Collector) -> set[bytes]:
    """Fills with the ids of the runs that the collector judges."""
    events = urllib.request.urlopen(f"{collector.api}/api/v1/events")
    judged: set[bytes] = set()

    def follow() -> None:
        for line in events:
            judged.update(re.findall(rb'"trace_id":"(\w+)"', line))

    threading.Thread(target=follow, daemon=True).start()
    return judged


def send_balanced(collectors: list[Collector], bodies: list[bytes]) -> None:
    balancer = {
        "routing_key": "traceID",
        "resolver": {
            "static": {"hostnames": [it.otlp_grpc.removeprefix("http://") for it in collectors]}
        },
        "protocol": {"otlp": {"tls": {"insecure": True}}},
    }
    whole = f"SELECT 1 FROM runs WHERE step_count = {2 * ROUNDS} AND outcome = 'success'"
    with contenders.otelcol_with(collectors[0], {"load_balancing": balancer}) as (otlp, _process):
        post_each(otlp, bodies)
        eventually(lambda: len(collectors[0].sql(whole)) == RUNS, f"{RUNS} whole runs", 600)
    for it in collectors:
        it.flush()


def wait_for_alerts(collectors: list[Collector]) -> None:
    """Until thresholds have been evaluated five times more, and all that fired has been sent."""
    times: set[str] = set()

    def settled() -> bool:
        setups: list[Any] = [it.get("/api/v1/alerts/rules") for it in collectors]
        times.update(rule["evaluated_at"] or "" for it in setups for rule in it["rules"])
        return len(times) > 6 and not any(to["queued"] for it in setups for to in it["receivers"])

    eventually(settled, "the alerts to be sent", 600)


def balance(_: argparse.Namespace) -> None:
    """Checks that behind the load-balancing exporter runs stay whole and each alert fires once."""
    bodies, risky = workload()
    with Webhook() as webhook, TemporaryDirectory() as folder:
        rules = Path(folder) / "rules.yaml"
        rules.write_text(json.dumps({"rules": RULES}))
        url = f"http://127.0.0.1:{webhook.server_port}"
        alerts = {
            "default_rules": False,
            "rule_files": [str(rules)],
            "evaluation_interval": "1s",
            "group_interval": "0s",
            "receivers": [{"name": "hook", "type": "webhook", "url": url}],
        }
        with contenders.collector({"alerts": alerts}) as first:
            engine = Engine(first)
            server = {"url": engine.url, "user": "writer", "password": engine.password}
            server |= {"reader_user": "writer", "reader_password": engine.password}
            with contenders.collector({"alerts": alerts, "clickhouse": server}) as second:
                one, other = watch(first), watch(second)
                send_balanced([first, second], bodies)
                wait_for_alerts([first, second])
        webhook.shutdown()
    shares = f"{len(one)} on one collector, {len(other)} on the other"
    if one & other or len(one | other) != RUNS or not (one and other):
        raise SystemExit(f"each of {RUNS} runs should be judged by one collector, not {shares}")
    fired = Counter(webhook.fired)
    due = Counter([("AllRuns", ""), *(("ForcePush", trace) for trace in risky)])
    if fired != due:
        raise SystemExit(f"alerts missing: {due - fired}; sent in excess: {fired - due}")
    print(f"{RUNS} whole runs: {shares}")
    print(f"{len(risky)} alerts on findings and 1 on a threshold, each sent once")
