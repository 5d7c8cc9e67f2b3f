"""Queries of the shape that the plugin's builder makes in OpenTelemetry mode, for Explore."""

import time

import pytest

from known_runs import span_id, trace_id

SPANS = '"spanwarden"."otel_traces"'
PAIRS = "Array(Map(String, String))"


def ask(browser, sql, form=1):
    now = time.time()
    return browser.query({"rawSql": sql, "format": form}, (now - 3600, now))


def pairs(column):
    return f"arrayMap(key -> map('key', key, 'value', {column}[key]), mapKeys({column}))"


def test_trace_search(browser):
    found = ask(
        browser,
        f"""SELECT "TraceId" as traceID, "ServiceName" as serviceName, "SpanName" as operationName,
          "Timestamp" as startTime, multiply("Duration", 0.000001) as duration FROM {SPANS}
        WHERE ( Timestamp >= $__fromTime AND Timestamp <= $__toTime ) AND ( ParentSpanId = '' )
          AND ( Duration > 0 ) AND ( ServiceName = 'known' )
          AND ( SpanAttributes['spanwarden.run.flags'] LIKE '%risk%' )
        ORDER BY Timestamp DESC, Duration DESC LIMIT 1000""",
    )
    assert [(it["traceID"], it["duration"]) for it in found.rows] == [(trace_id(4), 10000)]


def test_one_trace_by_way_of_the_timestamp_table(browser):
    bounds = '"spanwarden"."otel_traces_trace_id_ts" WHERE TraceId = __gf_trace_id'
    found = ask(
        browser,
        f"""WITH '{trace_id(4)}' as __gf_trace_id,
          (SELECT min(Start) FROM {bounds}) as __gf_trace_start,
          (SELECT max(End) + 1 FROM {bounds}) as __gf_trace_end
        SELECT "TraceId" as traceID, "SpanId" as spanID, "ParentSpanId" as parentSpanID,
          "ServiceName" as serviceName, "SpanName" as operationName,
          multiply(toUnixTimestamp64Nano("Timestamp"), 0.000001) as startTime,
          multiply("Duration", 0.000001) as duration,
          {pairs('"SpanAttributes"')} as tags, {pairs('"ResourceAttributes"')} as serviceTags,
          if("StatusCode" IN ('Error', 'STATUS_CODE_ERROR'), 2, 0) as statusCode,
          arrayMap((name, timestamp, attributes) -> tuple(name,
            toString(toUnixTimestamp64Milli(timestamp)), {pairs("attributes")}
            )::Tuple(name String, timestamp String, fields {PAIRS}),
            "Events".Name, "Events".Timestamp, "Events".Attributes) AS logs,
          arrayMap((traceID, spanID, attributes) -> tuple(traceID, spanID, {pairs("attributes")}
            )::Tuple(traceID String, spanID String, tags {PAIRS}),
            "Links".TraceId, "Links".SpanId, "Links".Attributes) AS references,
          "SpanKind" as kind, "StatusMessage" as statusMessage, "TraceState" as traceState
        FROM {SPANS}
        WHERE traceID = __gf_trace_id
          AND "Timestamp" >= __gf_trace_start AND "Timestamp" <= __gf_trace_end""",
        form=3,
    )
    spans = {it["spanID"]: {tag["key"]: tag["value"] for tag in it["tags"]} for it in found.rows}
    assert len(spans) == 4
    assert int(spans[span_id(4)]["spanwarden.risk"]) >= 90


def test_logs_of_a_trace_and_their_volume(browser):
    rows = f"""FROM "spanwarden"."otel_logs"
        WHERE ( TimestampTime >= $__fromTime AND TimestampTime <= $__toTime )
          AND ( TraceId = '{trace_id(2)}' )"""
    found = ask(
        browser,
        f"""SELECT Timestamp as "timestamp", Body as "body", SeverityText as "level",
          TraceId as "traceID", ResourceAttributes, ScopeAttributes, LogAttributes
        {rows} AND (body LIKE '%missing%')
        ORDER BY (TimestampTime, Timestamp) DESC LIMIT 1000""",
        form=2,
    )
    (record,) = found.rows
    assert record["ResourceAttributes"] == {"service.name": "known"}
    minute = 'toStartOfInterval("Timestamp", INTERVAL 1 MINUTE)'
    volume = ask(browser, f'SELECT {minute} as "time", count(*) as logs {rows} GROUP BY time')
    assert [it["logs"] for it in volume.rows] == [1]


def test_the_builder_finds_tables_and_columns(browser):
    tables = ask(browser, 'SHOW TABLES FROM "spanwarden"').columns[0]
    assert {"otel_traces", "otel_traces_trace_id_ts", "otel_logs"} <= set(tables)
    assert "Events.Name" in ask(browser, f"DESC TABLE {SPANS}").columns[0]


def test_the_data_source_cannot_write(browser):
    with pytest.raises(AssertionError, match=r"readonly|Not enough privileges"):
        ask(browser, "TRUNCATE TABLE spanwarden.collector_rows")
