"""A store that holds 30 days, against an empty one."""

import argparse
import math
import random
import statistics
import time
from collections.abc import Callable
from typing import Any

import contenders
import traffic
import workload
from collector_process import Collector, eventually
from contenders import Engine
from filled_store import fill
from measure import send

DAYS = 30
# The age in days of the old run that is read.
OLD = 25
ROUNDS_A_RUN = 10
SPANS_A_RUN = 2 * ROUNDS_A_RUN + 1
ORIGINALS = 1000
AGENTS = 8
TURNS = 3
TIMINGS = 7
# In this time after a start, baselines are read and drift is looked for in every agent.
START_SECONDS = 30


def runs(count: int, seed: int) -> list[bytes]:
    """New runs of several agents, in conversations. One in fifty has a risky step."""
    rng, spans = random.Random(seed), []
    for number in range(count):
        run = traffic.run(rng, ROUNDS_A_RUN, command="" if number % 50 else traffic.RISKY)
        root, conversation = run[-1], number // TURNS
        name = next(it for it in root.attributes if it.key == "gen_ai.agent.name")
        name.value.string_value = f"agent-{conversation % AGENTS}"
        root.attributes.append(
            traffic.attribute("gen_ai.conversation.id", f"{seed}-{conversation}")
        )
        spans += run
    return list(traffic.requests(spans))


def ingest(collector: Collector, bodies: list[bytes]) -> tuple[float, float]:
    """The seconds until they can be queried, and ClickHouse's CPU seconds."""
    engine = Engine(collector)
    settle(engine)
    began, cpu = time.perf_counter(), engine.process.cpu_seconds()
    send(collector.otlp_http, workload.of_traces(bodies))
    collector.flush()
    return time.perf_counter() - began, engine.process.cpu_seconds() - cpu


def settle(engine: Engine) -> None:
    """Waits out merges, and what a collector reads at its start."""
    queries = "SELECT count() FROM system.processes WHERE user = 'writer'"
    busy = f"SELECT ({queries}) + count() FROM system.merges"
    eventually(lambda: engine.sql(busy) == "1", "ClickHouse to rest")


def milliseconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(TIMINGS):
        began = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times)


def reads(collector: Collector) -> dict[str, Callable[[], object]]:
    def get(path: str, **query: Any) -> Callable[[], Any]:
        return lambda: collector.get(f"/api/v1/{path}", **query)

    def started(ago: str) -> Any:
        return get("runs", until=ago, limit=1)()["runs"][0]

    recent, old = started("1h"), started(f"{OLD}d")
    quarter = (
        "SELECT * FROM otel_traces WHERE Timestamp > now() - INTERVAL 15 MINUTE "
        "AND ParentSpanId = '' ORDER BY Timestamp DESC LIMIT 100"
    )
    return {
        "home's figures": get("overview", since="24h"),
        "home's runs that need attention": get("overview/attention", since="24h"),
        "the run list": get("runs", limit=50),
        f"the run list, {OLD} days back": get("runs", limit=50, until=f"{OLD}d"),
        "one run": get(f"runs/{recent['trace_id']}"),
        f"one run, {OLD} days old": get(f"runs/{old['trace_id']}"),
        "a short id": get("runs", id=old["trace_id"][:8], limit=2),
        "an alert's evaluation": lambda: evaluate(collector),
        "the filters' labels": get("overview/labels"),
        "conversations": get("conversations"),
        "a conversation's runs": get("runs", conversation=old["conversation_id"]),
        "15 minutes of otel_traces": lambda: collector.sql(quarter),
    }


def evaluate(collector: Collector) -> None:
    """A backtest of one step asks what an evaluation asks."""
    collector.post("/api/v1/alerts/backtest", {"rule": "LowSuccessRate", "since": "1s"})


def month(args: argparse.Namespace) -> None:
    """Ingest and everyday reads on a store of 30 days, against an empty one."""
    # The copies would all be indexed at once, where a real store indexes a day each day.
    config = {"clickhouse": {"search_index": False}}
    with contenders.collector(config) as full, contenders.collector(config) as empty:
        ingest(full, runs(ORIGINALS, 0))
        began = time.perf_counter()
        copies = math.ceil(args.spans / DAYS / ORIGINALS / SPANS_A_RUN)
        fill(Engine(full).sql, copies, DAYS, with_texts=(0, 1, 2, OLD))
        spans = int(Engine(full).sql("SELECT count() FROM spanwarden.span_rows"))
        size = Engine(full).megabytes("spanwarden", merged=False)
        print(f"{spans:,} spans, {size:,.0f} MB, filled in {time.perf_counter() - began:.0f} s")
        full.stop()
        full.start()
        full.flush()
        time.sleep(START_SECONDS)
        settle(Engine(full))

        print(f"\n| Read | ms, median of {TIMINGS} |\n| --- | --- |")
        for name, call in reads(full).items():
            print(f"| {name} | {milliseconds(call):.0f} |", flush=True)

        bursts: dict[Collector, list[tuple[float, float]]] = {full: [], empty: []}
        for seed in range(1, args.rounds + 2):
            bodies = runs(args.burst, seed)
            for collector, taken in bursts.items():
                taken.append(ingest(collector, bodies))
        # The first burst warms each collector.
        (seconds, cpu), (empty_seconds, empty_cpu) = (
            map(statistics.median, zip(*taken[1:], strict=True)) for taken in bursts.values()
        )
        rate, empty_rate = (args.burst * SPANS_A_RUN / it for it in (seconds, empty_seconds))
        print(f"\n| {args.burst:,} new runs, median of {args.rounds} | full | empty | ratio |")
        print("| --- | --- | --- | --- |")
        print(f"| spans/s | {rate:,.0f} | {empty_rate:,.0f} | {rate / empty_rate:.2f} |")
        print(f"| ClickHouse CPU s | {cpu:.2f} | {empty_cpu:.2f} | {cpu / empty_cpu:.2f} |")
