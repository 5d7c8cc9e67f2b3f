"""The collectors compared. Each writes to a fresh engine of the same build and settings."""

import json
import socket
import subprocess
import tempfile
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import peer_tables
from collector_process import ROOT, Collector, Process, eventually
from workload import SIGNALS

BUILT = ROOT / "target/bench"
OTELCOL = BUILT / "collector/otelcol"


class Engine:
    """The embedded ClickHouse of a running Spanwarden."""

    def __init__(self, host: Collector) -> None:
        access = json.loads((host.data_dir / "engine/access.json").read_text())
        self.url = f"http://127.0.0.1:{access['http_port']}"
        self.native = f"tcp://127.0.0.1:{access['tcp_port']}"
        self.password: str = access["writer_password"]
        self.process = Process(host.process.pid).only_child()

    def sql(self, statement: str) -> str:
        login = {"X-ClickHouse-User": "writer", "X-ClickHouse-Key": self.password}
        with urllib.request.urlopen(
            urllib.request.Request(self.url, statement.encode(), login)
        ) as reply:
            return str(reply.read().decode().strip())

    def megabytes(self, database: str, *, merged: bool) -> float:
        parts = f"FROM system.parts WHERE active AND database = '{database}'"
        for table in self.sql(f"SELECT DISTINCT table {parts}").split() if merged else ():
            self.sql(f"OPTIMIZE TABLE {database}.{table} FINAL")
        return int(self.sql(f"SELECT sum(bytes_on_disk) {parts}")) / 1e6


@dataclass
class Contender:
    otlp: str
    process: Process
    engine: Engine
    database: str
    # Returns once this many rows of each table can be queried.
    wait_for: Callable[[Counter[str]], object]
    # Only Spanwarden has one.
    api: str | None = None

    def settle(self) -> None:
        """Spanwarden closes its runs and stores all that it has."""
        self.wait_for(Counter())


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


@contextmanager
def collector(config: dict[str, Any] | None = None) -> Iterator[Collector]:
    (BUILT / "scratch").mkdir(parents=True, exist_ok=True)
    # Not in /tmp, which may be memory, where a sync is free.
    with (
        tempfile.TemporaryDirectory(dir=BUILT / "scratch") as folder,
        Collector(Path(folder), config) as it,
    ):
        yield it


@contextmanager
def listening(command: list[str], port: int, log: Path) -> Iterator[Process]:
    with log.open("ab") as out, subprocess.Popen(command, stdout=out, stderr=out) as child:

        def accepts() -> bool:
            if child.poll() is not None:
                raise RuntimeError(f"{command[0]} ended:\n{log.read_text()}")
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", port)) == 0

        try:
            eventually(accepts, f"{command[0]} to listen")
            yield Process(child.pid)
        finally:
            child.kill()


@contextmanager
def otelcol_with(
    host: Collector, exporters: dict[str, Any], signals: tuple[str, ...] = ("traces",)
) -> Iterator[tuple[str, Process]]:
    """The OpenTelemetry Collector, which is built the first time."""
    if not OTELCOL.exists():
        builder = "go.opentelemetry.io/collector/cmd/builder@v0.166.0"
        subprocess.run(["go", "run", builder, "--config=bench/otelcol.yaml"], cwd=ROOT, check=True)
    port = free_port()
    http = {"endpoint": f"127.0.0.1:{port}", "max_request_body_size": 64 << 20}
    pipelines = {it: {"receivers": ["otlp"], "exporters": list(exporters)} for it in signals}
    config = {
        "receivers": {"otlp": {"protocols": {"http": http}}},
        "exporters": exporters,
        "service": {"pipelines": pipelines, "telemetry": {"metrics": {"level": "none"}}},
    }
    file = host.log_file.with_name("otelcol.yaml")
    file.write_text(json.dumps(config))
    with listening([str(OTELCOL), f"--config=file:{file}"], port, file.with_suffix(".log")) as it:
        yield f"http://127.0.0.1:{port}", it


def clickhouse_exporter(engine: Engine) -> dict[str, Any]:
    """Batched, as the exporter's README advises."""
    queue = {"batch": {"min_size": 5000, "flush_timeout": "200ms"}}
    login = {"username": "writer", "password": engine.password, "database": "otel"}
    return {
        "clickhouse": {"endpoint": engine.native, **login, "sending_queue": queue, "timeout": "2m"}
    }


def peer(otlp: str, process: Process, engine: Engine) -> Contender:
    def wait_for(rows: Counter[str]) -> None:
        def has(table: str, count: str = "count()") -> bool:
            return int(engine.sql(f"SELECT {count} FROM otel.{table}")) >= rows[table]

        # Counting rows is free. A peer that retries an insert can store a span twice.
        eventually(
            lambda: all(map(has, rows)) and has("otel_traces", "uniqExact(SpanId)"), f"{rows}", 600
        )

    return Contender(otlp, process, engine, "otel", wait_for)


@contextmanager
def spanwarden() -> Iterator[Contender]:
    with collector() as it:
        process = Process(it.process.pid)
        yield Contender(
            it.otlp_http, process, Engine(it), "spanwarden", lambda _: it.flush(), it.api
        )


@contextmanager
def otelcol() -> Iterator[Contender]:
    with collector() as host:
        engine = Engine(host)
        with otelcol_with(host, clickhouse_exporter(engine), SIGNALS) as (otlp, process):
            yield peer(otlp, process, engine)


@contextmanager
def rotel() -> Iterator[Contender]:
    with collector() as host:
        engine, port = Engine(host), free_port()
        for statement in peer_tables.statements():
            engine.sql(statement)
        flags = {
            "otlp-http-endpoint": f"127.0.0.1:{port}",
            "otlp-grpc-endpoint": f"127.0.0.1:{free_port()}",
            "exporter": "clickhouse",
            "clickhouse-exporter-endpoint": engine.url,
            "clickhouse-exporter-database": "otel",
            "clickhouse-exporter-user": "writer",
            "clickhouse-exporter-password": engine.password,
        }
        command = [
            str(BUILT / "rotel/rotel-agent"),
            "start",
            *(f"--{k}={v}" for k, v in flags.items()),
        ]
        with listening(command, port, host.log_file.with_name("rotel.log")) as process:
            yield peer(f"http://127.0.0.1:{port}", process, engine)


ALL = {"spanwarden": spanwarden, "rotel": rotel, "otelcol": otelcol}
