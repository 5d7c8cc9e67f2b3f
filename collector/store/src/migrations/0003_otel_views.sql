-- The tables of the OpenTelemetry Collector's ClickHouse exporter, as views.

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
        marked.verdicts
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
FROM span_rows AS s FINAL
LEFT ANY JOIN (
    SELECT trace_id, span_id, verdicts::Map(String, String) AS verdicts
    FROM run_rows FINAL
    ARRAY JOIN marks.span_id AS span_id, marks.attributes AS verdicts
) AS marked ON s.trace_id = marked.trace_id AND s.span_id = marked.span_id;

CREATE OR REPLACE VIEW otel_traces_trace_id_ts AS
SELECT trace_id AS TraceId, toDateTime(min(start_time)) AS Start, toDateTime(max(start_time)) AS End
FROM span_rows
GROUP BY trace_id;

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
FROM log_rows FINAL;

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
WHERE type = 'gauge';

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
WHERE type = 'sum';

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
WHERE type = 'histogram';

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
WHERE type = 'exponential_histogram';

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
WHERE type = 'summary';
