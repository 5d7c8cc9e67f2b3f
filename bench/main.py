"""Ingest benchmarks. Figures compare only within one run, on an otherwise idle machine."""

import argparse
import random
import statistics
import time
from pathlib import Path

import contenders
import traffic
from balance import balance
from collector_process import Process
from contenders import Engine
from measure import Figures, measure, post_each
from notify import notify


def print_table(columns: dict[str, Figures]) -> None:
    """Each figure, and after the first column how many times that the first is."""
    first, *_ = columns.values()
    print("\n| | " + " | ".join(columns) + " |\n|" + " --- |" * (len(columns) + 1))
    for name, ours in first.items():

        def cell(figures: Figures, name: str = name, ours: float = ours) -> str:
            if name not in figures:
                return ""
            text = f"{figures[name]:,.{0 if figures[name] >= 100 else 1}f}"
            return text if figures is first else f"{text} ({ours / max(figures[name], 1e-9):.2f}x)"

        print(f"| {name} | " + " | ".join(map(cell, columns.values())) + " |", flush=True)


def median_of(rounds: list[Figures]) -> Figures:
    return {name: statistics.median(figures[name] for figures in rounds) for name in rounds[0]}


def compare(args: argparse.Namespace) -> None:
    """Spanwarden, rotel and the OpenTelemetry Collector, in turn, on the same requests."""
    workloads = {
        str(it): [file.read_bytes() for file in sorted(it.glob("*.binpb"))] for it in args.folders
    }
    workloads = workloads or {
        "generated, with history": traffic.workload(300, 40, history=True),
        "generated, without": traffic.workload(8000, 8),
    }
    for title, bodies in workloads.items():
        spans = traffic.count_spans(bodies)
        size = sum(map(len, bodies)) / 1e6
        print(f"\n{title}: {spans:,} spans, {size:.0f} MB, median of {args.rounds}")
        results: dict[str, list[Figures]] = {name: [] for name in args.only.split(",")}
        for name in list(results) * args.rounds:
            with contenders.ALL[name]() as contender:
                results[name].append(measure(contender, bodies, spans))
        print_table({name: median_of(rounds) for name, rounds in results.items()})


def scale(args: argparse.Namespace) -> None:
    """Ten times the runs, the length of a run, and the open runs."""
    for title, large, small in (
        ("runs", (20_000, 5, False, 1), (2000, 5, False, 1)),
        ("run length", (2, 50_000, False, 1), (2, 5000, False, 1)),
        ("open runs", (20_000, 3, False, 20_000), (2000, 3, False, 2000)),
    ):
        columns = {}
        for shape in (large, small):
            bodies = traffic.workload(*shape)
            spans, rounds = traffic.count_spans(bodies), []
            for _ in range(args.rounds):
                with contenders.spanwarden() as contender:
                    rounds.append(measure(contender, bodies, spans))
            columns[f"{shape[0]:,} runs of {2 * shape[1] + 1:,} spans"] = median_of(rounds)
        print(f"\nTen times the {title}")
        print_table(columns)


def soak(args: argparse.Namespace) -> None:
    """Memory when idle, and then minute by minute under a steady 1,000 spans a second."""
    rng = random.Random(1)
    with contenders.collector() as host:
        engine = Engine(host)
        server = {"url": engine.url, "user": "writer", "password": engine.password}
        with contenders.collector({"clickhouse": server}) as sidecar:
            process = Process(sidecar.process.pid)
            time.sleep(20)
            print(f"idle: {process.megabytes('VmRSS'):.0f} MB", flush=True)
            began = time.monotonic()
            for second in range(1, 60 * args.minutes + 1):
                post_each(
                    sidecar.otlp_http,
                    traffic.requests(s for _ in range(40) for s in traffic.run(rng, 12)),
                )
                time.sleep(max(0, began + second - time.monotonic()))
                if second % 60 == 0:
                    print(f"minute {second // 60}: {process.megabytes('VmRSS'):.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    commands = parser.add_subparsers(required=True)
    parsers = {}
    for command in (compare, scale, soak, notify, balance):
        parsers[command] = commands.add_parser(command.__name__, help=command.__doc__)
        parsers[command].set_defaults(command=command)
    parsers[compare].add_argument("folders", nargs="*", type=Path, help="of *.binpb trace requests")
    for command in (compare, scale):
        parsers[command].add_argument("--rounds", type=int, default=3)
    parsers[compare].add_argument(
        "--only", default=",".join(contenders.ALL), help="contenders, with commas"
    )
    parsers[soak].add_argument("--minutes", type=int, default=20)
    args = parser.parse_args()
    args.command(args)


if __name__ == "__main__":
    main()
