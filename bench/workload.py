"""A workload: OTLP requests of any signal, in the order in which they are sent."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.metrics.v1.metrics_pb2 import MetricsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

SIGNALS = ("traces", "logs", "metrics")


class Request(NamedTuple):
    signal: str
    body: bytes


def of_traces(bodies: Iterable[bytes]) -> list[Request]:
    return [Request("traces", body) for body in bodies]


def read(folder: Path) -> list[Request]:
    """Files are named as in `00001.logs.binpb`. One that names no signal holds traces."""
    files = sorted(folder.glob("*.binpb"))
    if not files:
        raise SystemExit(f"{folder} holds no *.binpb files")
    return [
        Request(next((it for it in SIGNALS if f".{it}." in file.name), "traces"), file.read_bytes())
        for file in files
    ]


def write(requests: Iterable[Request], folder: Path) -> None:
    folder.mkdir(parents=True)
    for number, (signal, body) in enumerate(requests):
        (folder / f"{number:05}.{signal}.binpb").write_bytes(body)


def count_rows(requests: Iterable[Request]) -> Counter[str]:
    """How many rows the requests make in each table of the standard schema."""
    rows: Counter[str] = Counter()
    for signal, body in requests:
        if signal == "traces":
            for spans in TracesData.FromString(body).resource_spans:
                rows["otel_traces"] += sum(len(it.spans) for it in spans.scope_spans)
        elif signal == "logs":
            for logs in LogsData.FromString(body).resource_logs:
                rows["otel_logs"] += sum(len(it.log_records) for it in logs.scope_logs)
        else:
            groups = MetricsData.FromString(body).resource_metrics
            for metric in (m for group in groups for it in group.scope_metrics for m in it.metrics):
                if kind := metric.WhichOneof("data"):
                    rows[f"otel_metrics_{kind}"] += len(getattr(metric, kind).data_points)
    return rows
