"""The tables that rotel writes to, since it makes none itself.

They have the columns, keys, codec and Bloom filters of the standard schema, which is that of the
OpenTelemetry Collector's ClickHouse exporter (0.165). Only the kinds of metric that the workloads
hold have a table, and logs go without the exporter's costlier text indexes.
"""

from collections.abc import Iterator

TIME = "DateTime64(9)"
NAME = "LowCardinality(String)"
MAP = f"Map({NAME}, String)"


def typed(kind: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), kind)


SPANS = {
    **typed(TIME, "Timestamp"),
    **typed("String", "TraceId SpanId ParentSpanId TraceState ScopeName ScopeVersion"),
    **typed("String", "StatusMessage"),
    **typed(NAME, "SpanName SpanKind ServiceName StatusCode"),
    **typed(MAP, "ResourceAttributes SpanAttributes"),
    "Duration": "UInt64",
    "Events": f"Nested(Timestamp {TIME}, Name {NAME}, Attributes {MAP})",
    "Links": f"Nested(TraceId String, SpanId String, TraceState String, Attributes {MAP})",
}
LOGS = {
    **typed(TIME, "Timestamp"),
    **typed("String", "TraceId SpanId Body ScopeName"),
    **typed("UInt8", "TraceFlags SeverityNumber"),
    **typed(NAME, "SeverityText ServiceName ResourceSchemaUrl ScopeSchemaUrl ScopeVersion"),
    **typed(MAP, "ResourceAttributes ScopeAttributes LogAttributes"),
}
POINTS = {
    **typed(TIME, "StartTimeUnix TimeUnix"),
    **typed("String", "ResourceSchemaUrl ScopeName ScopeVersion ScopeSchemaUrl"),
    **typed("String", "MetricDescription MetricUnit"),
    **typed(NAME, "ServiceName MetricName"),
    **typed(MAP, "ResourceAttributes ScopeAttributes Attributes"),
    **typed("UInt32", "ScopeDroppedAttrCount Flags"),
    "Exemplars": f"Nested(FilteredAttributes {MAP}, TimeUnix {TIME}, Value Float64, "
    "SpanId String, TraceId String)",
}
METRICS = {
    "gauge": {"Value": "Float64"},
    "sum": {"Value": "Float64", "AggregationTemporality": "Int32", "IsMonotonic": "Bool"},
    "histogram": {
        **typed("Float64", "Sum Min Max"),
        "Count": "UInt64",
        "BucketCounts": "Array(UInt64)",
        "ExplicitBounds": "Array(Float64)",
        "AggregationTemporality": "Int32",
    },
}


def table(name: str, columns: dict[str, str], time: str, key: str, *indexes: str) -> str:
    parts = [
        f"{column} {kind} CODEC({'Delta, ' if kind.startswith('DateTime') else ''}ZSTD(3))"
        for column, kind in columns.items()
    ]
    maps = [column for column, kind in columns.items() if kind == MAP]
    of_maps = [f"map{it}({m}) TYPE bloom_filter(0.01)" for m in maps for it in ("Keys", "Values")]
    parts += [f"INDEX i{n} {it} GRANULARITY 1" for n, it in enumerate([*indexes, *of_maps])]
    return (
        f"CREATE TABLE otel.{name} ({', '.join(parts)}) ENGINE = MergeTree "
        f"PARTITION BY toDate({time}) ORDER BY ({key})"
    )


def statements() -> Iterator[str]:
    by_trace = "TraceId TYPE bloom_filter(0.001)"
    yield "CREATE DATABASE otel"
    key = "ServiceName, SpanName, toDateTime(Timestamp)"
    yield table("otel_traces", SPANS, "Timestamp", key, by_trace, "Duration TYPE minmax")
    times = {"TraceId": "String", **typed("DateTime", "Start End")}
    index = "TraceId TYPE bloom_filter(0.01)"
    yield table("otel_traces_trace_id_ts", times, "Start", "TraceId, Start", index)
    yield (
        "CREATE MATERIALIZED VIEW otel.trace_times TO otel.otel_traces_trace_id_ts AS SELECT "
        "TraceId, min(Timestamp) AS Start, max(Timestamp) AS End FROM otel.otel_traces GROUP BY 1"
    )
    key = "toStartOfFiveMinutes(Timestamp), ServiceName, Timestamp"
    words = "lower(Body) TYPE tokenbf_v1(32768, 3, 0)"
    yield table("otel_logs", LOGS, "Timestamp", key, by_trace, words)
    key = "ServiceName, MetricName, toStartOfHour(TimeUnix), cityHash64(Attributes), TimeUnix"
    for kind, own in METRICS.items():
        yield table(f"otel_metrics_{kind}", POINTS | own, "TimeUnix", key, "TimeUnix TYPE minmax")
