"""Ingest benchmarks. Figures compare only within one run, on an otherwise idle machine."""

import argparse
import random
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import contenders
import sidecar
import traffic
import workload
from balance import balance
from collector_process import Process
from contenders import Engine
from heavy import heavy
from measure import Figures, measure, post_each, print_table
from month import month
from notify import notify

GENERATED: dict[str, Callable[[], list[workload.Request]]] = {
    "history": lambda: workload.of_traces(traffic.workload(300, 40, history=True)),
    "short": lambda: workload.of_traces(traffic.workload(8000, 8)),
    "sidecar": sidecar.workload,
}


def median_of(rounds: list[Figures]) -> Figures:
    return {name: statistics.median(figures[name] for figures in rounds) for name in rounds[0]}


def compare(args: argparse.Namespace) -> None:
    """Spanwarden and its peers, in turn, on the same requests."""
    workloads = {str(it): partial(workload.read, it) for it in args.folders} or GENERATED
    for title, make in workloads.items():
        requests = make()
        rows = workload.count_rows(requests)
        counts = ", ".join(f"{count:,} in {table}" for table, count in sorted(rows.items()))
        size = sum(len(it.body) for it in requests) / 1e6
        print(f"\n{title}: {counts}; {size:.0f} MB; median of {args.rounds}")
        results: dict[str, list[Figures]] = {name: [] for name in args.only}
        for name in list(results) * args.rounds:
            with contenders.ALL[name]() as contender:
                results[name].append(measure(contender, requests, rows))
        print_table({name: median_of(rounds) for name, rounds in results.items()})


def write(args: argparse.Namespace) -> None:
    """Writes a generated workload to a new folder, which `compare` can then read."""
    workload.write(GENERATED[args.workload](), args.folder)


def scale(args: argparse.Namespace) -> None:
    """Ten times the runs, the length of a run, and the open runs."""
    for title, large, small in (
        ("runs", (20_000, 5, False, 1), (2000, 5, False, 1)),
        ("run length", (2, 50_000, False, 1), (2, 5000, False, 1)),
        ("open runs", (20_000, 3, False, 20_000), (2000, 3, False, 2000)),
    ):
        columns = {}
        for shape in (large, small):
            requests = workload.of_traces(traffic.workload(*shape))
            rows, rounds = workload.count_rows(requests), []
            for _ in range(args.rounds):
                with contenders.spanwarden() as contender:
                    rounds.append(measure(contender, requests, rows))
            columns[f"{shape[0]:,} runs of {2 * shape[1] + 1:,} spans"] = median_of(rounds)
        print(f"\nTen times the {title}")
        print_table(columns)


def soak(args: argparse.Namespace) -> None:
    """Memory when idle, and then minute by minute under a steady 1,000 spans a second."""
    rng = random.Random(1)
    with contenders.collector() as host:
        engine = Engine(host)
        server = {"url": engine.url, "user": "writer", "password": engine.password}
        with contenders.collector({"clickhouse": server}) as it:
            process = Process(it.process.pid)
            time.sleep(20)
            print(f"idle: {process.megabytes('VmRSS'):.0f} MB", flush=True)
            began = time.monotonic()
            for second in range(1, 60 * args.minutes + 1):
                post_each(
                    it.otlp_http,
                    traffic.requests(s for _ in range(40) for s in traffic.run(rng, 12)),
                )
                time.sleep(max(0, began + second - time.monotonic()))
                if second % 60 == 0:
                    print(f"minute {second // 60}: {process.megabytes('VmRSS'):.0f} MB", flush=True)


def contender_names(text: str) -> list[str]:
    if unknown := set(text.split(",")) - set(contenders.ALL):
        known = ", ".join(contenders.ALL)
        raise argparse.ArgumentTypeError(f"{unknown.pop()!r} is none of {known}")
    return text.split(",")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    commands = parser.add_subparsers(required=True)
    parsers = {}
    for command in (compare, write, heavy, scale, month, soak, notify, balance):
        parsers[command] = commands.add_parser(command.__name__, help=command.__doc__)
        parsers[command].set_defaults(command=command)
    parsers[compare].add_argument(
        "folders", nargs="*", type=Path, help="of *.SIGNAL.binpb requests"
    )
    for command in (compare, scale, month):
        parsers[command].add_argument("--rounds", type=int, default=3)
    parsers[compare].add_argument(
        "--only",
        type=contender_names,
        default="spanwarden,rotel",
        help="contenders, with commas (default: %(default)s). `otelcol`, the OpenTelemetry "
        "Collector, needs Go and takes many minutes to build the first time",
    )
    parsers[write].add_argument("workload", choices=GENERATED)
    parsers[write].add_argument("folder", type=Path)
    parsers[month].add_argument("--spans", type=int, default=30_000_000)
    parsers[month].add_argument("--burst", type=int, default=4000, help="new runs to time")
    parsers[soak].add_argument("--minutes", type=int, default=20)
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
