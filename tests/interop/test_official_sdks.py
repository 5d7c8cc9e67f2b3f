"""The official SDKs, unmodified, deliver all three signals. scripts/suites/interop builds them."""

import subprocess
import sys

import pytest

from collector_process import ROOT

SOURCES = ROOT / "tests/interop/official"
BUILT = ROOT / "target/interop"
PROGRAMS = {
    "python": [sys.executable, SOURCES / "emit.py"],
    "nodejs": ["node", SOURCES / "javascript/emit.mjs"],
    "go": [BUILT / "go-emit"],
    "java": ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{BUILT}/java:{BUILT}/java/*", "Emit"],
}


@pytest.mark.parametrize(
    ("language", "protocol", "compression"),
    [
        ("python", "grpc", "gzip"),
        ("python", "http/protobuf", "none"),
        ("nodejs", "grpc", "none"),
        ("nodejs", "http/protobuf", "gzip"),
        ("nodejs", "http/json", "none"),
        ("nodejs", "http/json", "gzip"),
        ("go", "grpc", "gzip"),
        ("go", "http/protobuf", "gzip"),
        ("java", "grpc", "none"),
        ("java", "http/protobuf", "gzip"),
    ],
)
def test_all_three_signals_are_stored(collector, language, protocol, compression):
    service = f"{language} {protocol} {compression}"
    environment = collector.environment(
        OTEL_SERVICE_NAME=service,
        OTEL_EXPORTER_OTLP_ENDPOINT=collector.otlp_grpc
        if protocol == "grpc"
        else collector.otlp_http,
        OTEL_EXPORTER_OTLP_PROTOCOL=protocol,
        OTEL_EXPORTER_OTLP_COMPRESSION=compression,
    )
    subprocess.run(PROGRAMS[language], env=environment, check=True, timeout=120)
    collector.flush()

    def rows(table, rest=""):
        return collector.sql(f"SELECT * FROM {table} WHERE ServiceName = '{service}' {rest}")

    def point(kind, name):
        # An SDK may export a cumulative point twice as it shuts down.
        return rows(f"otel_metrics_{kind}", f"AND MetricName = '{name}' ORDER BY TimeUnix")[-1]

    charge, checkout = rows("otel_traces", "ORDER BY SpanName")
    assert checkout["ResourceAttributes"]["telemetry.sdk.language"] == language
    assert (checkout["SpanName"], checkout["SpanKind"]) == ("checkout", "Server")
    assert (checkout["ScopeName"], checkout["ParentSpanId"]) == ("shop", "")
    attributes = {"item": "café ☕", "count": "3", "price": "1.5", "gift": "true"}
    assert checkout["SpanAttributes"] == attributes
    assert (charge["TraceId"], charge["ParentSpanId"]) == (checkout["TraceId"], checkout["SpanId"])
    assert (charge["StatusCode"], charge["StatusMessage"]) == ("Error", "declined")
    assert charge["Events.Name"] == ["retry"]

    [log] = rows("otel_logs")
    assert (log["Body"], log["SeverityNumber"]) == ("card declined", 13)
    assert (log["TraceId"], log["SpanId"]) == (charge["TraceId"], charge["SpanId"])

    orders = point("sum", "orders")
    assert (orders["Value"], orders["IsMonotonic"]) == (7, True)
    assert orders["Attributes"] == {"region": "eu"}
    assert point("gauge", "queue")["Value"] == 2.5
    latency, weight = point("histogram", "latency"), point("exponential_histogram", "weight")
    for histogram in (latency, weight):
        assert [histogram[column] for column in ("Count", "Sum", "Min", "Max")] == [2, 34, 4, 30]
    assert latency["ExplicitBounds"][:5] == [0, 5, 10, 25, 50]
    assert latency["BucketCounts"][:5] == [0, 1, 0, 0, 1]
    assert sum(weight["PositiveBucketCounts"]) == 2
