"""From a risky step to its webhook."""

import argparse
import random
import statistics
import time

import contenders
import traffic
from measure import post_each
from webhook import Webhook

STEPS = 20
PATIENCE_SECONDS = 60


def notify(_: argparse.Namespace) -> None:
    """The time from sending a risky step until the default rule's webhook arrives."""
    rng, waits = random.Random(1), []
    with Webhook() as webhook:
        url = f"http://127.0.0.1:{webhook.server_port}"
        receivers = [{"name": "hook", "type": "webhook", "url": url}]
        config = {"alerts": {"group_interval": "0s", "receivers": receivers}}
        with contenders.collector(config) as collector:
            for _step in range(STEPS):
                time.sleep(rng.random())
                step = traffic.run(rng, 1, command=traffic.RISKY)[1]
                began = time.perf_counter()
                post_each(collector.otlp_http, [traffic.encode([step])])
                while ("RiskyStep", step.trace_id.hex()) not in webhook.fired:
                    if time.perf_counter() - began > PATIENCE_SECONDS:
                        raise SystemExit(f"no alert came, only {webhook.fired}")
                    time.sleep(0.001)
                waits.append(1000 * (time.perf_counter() - began))
        webhook.shutdown()
    print(f"{STEPS} alerts: median {statistics.median(waits):.0f} ms, slowest {max(waits):.0f} ms")
