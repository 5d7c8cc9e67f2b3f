-- Views of spans, logs and metrics that read only their time range. Their columns are as before.
--
-- Rows that replace each other here are alike, so the index on time finds them all. Without the
-- setting, ClickHouse would also read the same range of keys in every other part, which is all of it.

-- A condition on `Timestamp` cannot bound the runs that verdicts come from, so there are two halves.
-- Recent spans take theirs from recent runs. For older ones, the condition reaches `asked` by way of
-- the join's key, and where that leaves no span, no run is read.
CREATE OR REPLACE VIEW otel_traces AS
SELECT
    s.start_time AS Timestamp,
    s.trace_id AS TraceId,
    leftPad(lower(hex(s.span_id)), 16, '0') AS SpanId,
    if(s.parent_span_id = 0, '', leftPad(lower(hex(s.parent_span_id)), 16, '0')) AS ParentSpanId,
    s.trace_state AS TraceState,
    s.name AS SpanName,
    ['Unspecified', 'Internal', 'Server', 'Client', 'Producer', 'Consumer'][s.kind + 1] AS SpanKind,
    s.service AS ServiceName,
    JSONExtract(s.origin_json, 'resource', 'Map(String, String)') AS ResourceAttributes,
    JSONExtractString(s.origin_json, 'scope_name') AS ScopeName,
    JSONExtractString(s.origin_json, 'scope_version') AS ScopeVersion,
    mapConcat(
        s.attributes::Map(String, String),
        mapFilter((key, value) -> value != '', map('spanwarden.step.kind', s.step_kind::String)),
        s.verdicts::Map(String, String)
    ) AS SpanAttributes,
    s.duration AS Duration,
    ['Unset', 'Ok', 'Error'][s.status_code + 1] AS StatusCode,
    s.status_message AS StatusMessage,
    s.events.time AS `Events.Timestamp`,
    s.events.name AS `Events.Name`,
    s.events.attributes AS `Events.Attributes`,
    s.links.trace_id AS `Links.TraceId`,
    s.links.span_id AS `Links.SpanId`,
    s.links.trace_state AS `Links.TraceState`,
    s.links.attributes AS `Links.Attributes`
FROM (
    SELECT recent.*, marked.verdicts AS verdicts
    FROM (SELECT * FROM span_rows FINAL WHERE start_time >= toStartOfHour(now()) - INTERVAL 25 HOUR) AS recent
    LEFT ANY JOIN (
        SELECT trace_id, span_id, verdicts
        FROM run_rows FINAL
        ARRAY JOIN marks.span_id AS span_id, marks.attributes AS verdicts
        WHERE _partition_id >= (
            SELECT min(_partition_id) FROM run_rows
            WHERE bitOr(toUnixTimestamp64Nano(addNanoseconds(start_time, duration)), 0)
                >= toUnixTimestamp64Nano(now64(9) - INTERVAL 27 HOUR)
        )
    ) AS marked ON recent.trace_id = marked.trace_id AND recent.span_id = marked.span_id
    UNION ALL
    SELECT older.*, marked.verdicts AS verdicts
    FROM (SELECT * FROM span_rows FINAL WHERE start_time < toStartOfHour(now()) - INTERVAL 25 HOUR) AS older
    LEFT ANY JOIN (
        SELECT asked.trace_id AS trace_id, asked.span_id AS span_id, asked.start_time AS start_time, runs.verdicts AS verdicts
        FROM (
            SELECT trace_id, span_id, verdicts
            FROM run_rows FINAL
            ARRAY JOIN marks.span_id AS span_id, marks.attributes AS verdicts
        ) AS runs
        INNER JOIN (
            SELECT trace_id, span_id, start_time FROM span_rows WHERE start_time < toStartOfHour(now()) - INTERVAL 25 HOUR
        ) AS asked ON runs.trace_id = asked.trace_id AND runs.span_id = asked.span_id
    ) AS marked ON older.trace_id = marked.trace_id AND older.span_id = marked.span_id AND older.start_time = marked.start_time
) AS s
SETTINGS use_skip_indexes_if_final_exact_mode = 0,
    join_algorithm = 'grace_hash', max_bytes_in_join = 268435456;

CREATE OR REPLACE VIEW otel_logs AS
SELECT
    time AS Timestamp,
    toDateTime(time) AS TimestampTime,
    trace_id AS TraceId,
    if(span_id = 0, '', leftPad(lower(hex(span_id)), 16, '0')) AS SpanId,
    trace_flags AS TraceFlags,
    severity_text AS SeverityText,
    severity_number AS SeverityNumber,
    service AS ServiceName,
    body AS Body,
    JSONExtractString(origin_json, 'resource_schema_url') AS ResourceSchemaUrl,
    JSONExtract(origin_json, 'resource', 'Map(String, String)') AS ResourceAttributes,
    JSONExtractString(origin_json, 'scope_schema_url') AS ScopeSchemaUrl,
    JSONExtractString(origin_json, 'scope_name') AS ScopeName,
    JSONExtractString(origin_json, 'scope_version') AS ScopeVersion,
    JSONExtract(origin_json, 'scope', 'Map(String, String)') AS ScopeAttributes,
    mapConcat(
        attributes::Map(String, String),
        mapFilter((key, value) -> value != trace_id AND value != '', map('spanwarden.run.id', home))
    ) AS LogAttributes,
    event_name AS EventName
FROM log_rows FINAL
SETTINGS use_skip_indexes_if_final_exact_mode = 0;

CREATE OR REPLACE VIEW logs AS
SELECT
    time, service, home AS run_id, trace_id,
    if(r.span_id = 0, '', leftPad(lower(hex(r.span_id)), 16, '0')) AS span_id,
    if(
        severity_number BETWEEN 1 AND 24,
        ['trace', 'debug', 'info', 'warning', 'error', 'critical'][intDiv(severity_number + 3, 4)],
        if(severity_text = '', 'unknown', lower(severity_text::String))
    ) AS level,
    event_name, body, attributes
FROM log_rows AS r FINAL
SETTINGS use_skip_indexes_if_final_exact_mode = 0;

CREATE OR REPLACE VIEW metric_points AS
SELECT
    type, service, name, unit, description, series, attributes, start_time, time,
    temporality = 1 AS is_delta,
    monotonic, value, count,
    -- Upper bounds. Of an exponential histogram, all that is not positive is in the first bucket.
    if(
        type = 'exponential_histogram',
        arrayPushFront(arrayMap(i -> exp2((positive_offset + i) * exp2(-scale)), arrayEnumerate(r.bucket_counts)), 0),
        arrayResize(bounds, length(r.bucket_counts), inf)
    ) AS bucket_bounds,
    if(
        type = 'exponential_histogram',
        arrayPushFront(r.bucket_counts, zero_count + arraySum(negative_counts)),
        r.bucket_counts
    ) AS bucket_counts
FROM metric_rows AS r FINAL
-- This flag says that the point holds no value.
WHERE NOT bitTest(flags, 0)
SETTINGS use_skip_indexes_if_final_exact_mode = 0;

CREATE OR REPLACE VIEW otel_metrics_gauge AS
SELECT
    JSONExtract(origin_json, 'resource', 'Map(String, String)') AS ResourceAttributes,
    JSONExtractString(origin_json, 'resource_schema_url') AS ResourceSchemaUrl,
    JSONExtractString(origin_json, 'scope_name') AS ScopeName,
    JSONExtractString(origin_json, 'scope_version') AS ScopeVersion,
    JSONExtract(origin_json, 'scope', 'Map(String, String)') AS ScopeAttributes,
    JSONExtractUInt(origin_json, 'scope_dropped')::UInt32 AS ScopeDroppedAttrCount,
    JSONExtractString(origin_json, 'scope_schema_url') AS ScopeSchemaUrl,
    service AS ServiceName,
    name AS MetricName,
    description AS MetricDescription,
    unit AS MetricUnit,
    attributes AS Attributes,
    start_time AS StartTimeUnix,
    time AS TimeUnix,
    flags AS Flags,
    exemplars.attributes AS `Exemplars.FilteredAttributes`,
    exemplars.time AS `Exemplars.TimeUnix`,
    exemplars.value AS `Exemplars.Value`,
    exemplars.span_id AS `Exemplars.SpanId`,
    exemplars.trace_id AS `Exemplars.TraceId`,
    value AS Value
FROM metric_rows FINAL
WHERE type = 'gauge'
SETTINGS use_skip_indexes_if_final_exact_mode = 0;

CREATE OR REPLACE VIEW otel_metrics_sum AS
SELECT
    JSONExtract(origin_json, 'resource', 'Map(String, String)') AS ResourceAttributes,
    JSONExtractString(origin_json, 'resource_schema_url') AS ResourceSchemaUrl,
    JSONExtractString(origin_json, 'scope_name') AS ScopeName,
    JSONExtractString(origin_json, 'scope_version') AS ScopeVersion,
    JSONExtract(origin_json, 'scope', 'Map(String, String)') AS ScopeAttributes,
    JSONExtractUInt(origin_json, 'scope_dropped')::UInt32 AS ScopeDroppedAttrCount,
    JSONExtractString(origin_json, 'scope_schema_url') AS ScopeSchemaUrl,
    service AS ServiceName,
    name AS MetricName,
    description AS MetricDescription,
    unit AS MetricUnit,
    attributes AS Attributes,
    start_time AS StartTimeUnix,
    time AS TimeUnix,
    flags AS Flags,
    exemplars.attributes AS `Exemplars.FilteredAttributes`,
    exemplars.time AS `Exemplars.TimeUnix`,
    exemplars.value AS `Exemplars.Value`,
    exemplars.span_id AS `Exemplars.SpanId`,
    exemplars.trace_id AS `Exemplars.TraceId`,
    value AS Value,
    temporality AS AggregationTemporality,
    monotonic AS IsMonotonic
FROM metric_rows FINAL
WHERE type = 'sum'
SETTINGS use_skip_indexes_if_final_exact_mode = 0;

CREATE OR REPLACE VIEW otel_metrics_histogram AS
SELECT
    JSONExtract(origin_json, 'resource', 'Map(String, String)') AS ResourceAttributes,
    JSONExtractString(origin_json, 'resource_schema_url') AS ResourceSchemaUrl,
    JSONExtractString(origin_json, 'scope_name') AS ScopeName,
    JSONExtractString(origin_json, 'scope_version') AS ScopeVersion,
    JSONExtract(origin_json, 'scope', 'Map(String, String)') AS ScopeAttributes,
    JSONExtractUInt(origin_json, 'scope_dropped')::UInt32 AS ScopeDroppedAttrCount,
    JSONExtractString(origin_json, 'scope_schema_url') AS ScopeSchemaUrl,
    service AS ServiceName,
    name AS MetricName,
    description AS MetricDescription,
    unit AS MetricUnit,
    attributes AS Attributes,
    start_time AS StartTimeUnix,
    time AS TimeUnix,
    flags AS Flags,
    exemplars.attributes AS `Exemplars.FilteredAttributes`,
    exemplars.time AS `Exemplars.TimeUnix`,
    exemplars.value AS `Exemplars.Value`,
    exemplars.span_id AS `Exemplars.SpanId`,
    exemplars.trace_id AS `Exemplars.TraceId`,
    count AS Count,
    value AS Sum,
    bucket_counts AS BucketCounts,
    bounds AS ExplicitBounds,
    min AS Min,
    max AS Max,
    temporality AS AggregationTemporality
FROM metric_rows FINAL
WHERE type = 'histogram'
SETTINGS use_skip_indexes_if_final_exact_mode = 0;

CREATE OR REPLACE VIEW otel_metrics_exponential_histogram AS
SELECT
    JSONExtract(origin_json, 'resource', 'Map(String, String)') AS ResourceAttributes,
    JSONExtractString(origin_json, 'resource_schema_url') AS ResourceSchemaUrl,
    JSONExtractString(origin_json, 'scope_name') AS ScopeName,
    JSONExtractString(origin_json, 'scope_version') AS ScopeVersion,
    JSONExtract(origin_json, 'scope', 'Map(String, String)') AS ScopeAttributes,
    JSONExtractUInt(origin_json, 'scope_dropped')::UInt32 AS ScopeDroppedAttrCount,
    JSONExtractString(origin_json, 'scope_schema_url') AS ScopeSchemaUrl,
    service AS ServiceName,
    name AS MetricName,
    description AS MetricDescription,
    unit AS MetricUnit,
    attributes AS Attributes,
    start_time AS StartTimeUnix,
    time AS TimeUnix,
    flags AS Flags,
    exemplars.attributes AS `Exemplars.FilteredAttributes`,
    exemplars.time AS `Exemplars.TimeUnix`,
    exemplars.value AS `Exemplars.Value`,
    exemplars.span_id AS `Exemplars.SpanId`,
    exemplars.trace_id AS `Exemplars.TraceId`,
    count AS Count,
    value AS Sum,
    scale AS Scale,
    zero_count AS ZeroCount,
    positive_offset AS PositiveOffset,
    bucket_counts AS PositiveBucketCounts,
    negative_offset AS NegativeOffset,
    negative_counts AS NegativeBucketCounts,
    min AS Min,
    max AS Max,
    temporality AS AggregationTemporality
FROM metric_rows FINAL
WHERE type = 'exponential_histogram'
SETTINGS use_skip_indexes_if_final_exact_mode = 0;

CREATE OR REPLACE VIEW otel_metrics_summary AS
SELECT
    JSONExtract(origin_json, 'resource', 'Map(String, String)') AS ResourceAttributes,
    JSONExtractString(origin_json, 'resource_schema_url') AS ResourceSchemaUrl,
    JSONExtractString(origin_json, 'scope_name') AS ScopeName,
    JSONExtractString(origin_json, 'scope_version') AS ScopeVersion,
    JSONExtract(origin_json, 'scope', 'Map(String, String)') AS ScopeAttributes,
    JSONExtractUInt(origin_json, 'scope_dropped')::UInt32 AS ScopeDroppedAttrCount,
    JSONExtractString(origin_json, 'scope_schema_url') AS ScopeSchemaUrl,
    service AS ServiceName,
    name AS MetricName,
    description AS MetricDescription,
    unit AS MetricUnit,
    attributes AS Attributes,
    start_time AS StartTimeUnix,
    time AS TimeUnix,
    flags AS Flags,
    count AS Count,
    value AS Sum,
    quantiles.quantile AS `ValueAtQuantiles.Quantile`,
    quantiles.value AS `ValueAtQuantiles.Value`
FROM metric_rows FINAL
WHERE type = 'summary'
SETTINGS use_skip_indexes_if_final_exact_mode = 0;
