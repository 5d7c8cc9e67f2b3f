-- What the dashboards read beside runs, steps and findings.

-- A collector's state, every 15 seconds. Counts are totals since it started.
CREATE TABLE IF NOT EXISTS collector_rows (
    time DateTime('UTC') CODEC(Delta, ZSTD(1)),
    collector String CODEC(ZSTD(1)),
    started DateTime('UTC') CODEC(ZSTD(1)),
    version String CODEC(ZSTD(1)),
    accepted UInt64 CODEC(Delta, ZSTD(1)),
    refused UInt64 CODEC(Delta, ZSTD(1)),
    duplicates UInt64 CODEC(Delta, ZSTD(1)),
    runs_closed UInt64 CODEC(Delta, ZSTD(1)),
    set_aside_batches UInt64 CODEC(ZSTD(1)),
    clickhouse_up Bool CODEC(ZSTD(1)),
    lag_seconds Float64 CODEC(ZSTD(1)),
    journal_bytes UInt64 CODEC(ZSTD(1)),
    journal_limit_bytes UInt64 CODEC(ZSTD(1)),
    open_runs UInt64 CODEC(ZSTD(1)),
    open_runs_bytes UInt64 CODEC(ZSTD(1)),
    memory_bytes Nullable(UInt64) CODEC(ZSTD(1)),
    problems String CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(time)
ORDER BY (time, collector)
TTL time + INTERVAL 30 DAY
SETTINGS {durable};

CREATE OR REPLACE VIEW collector_samples AS
SELECT * FROM collector_rows FINAL;

-- Log records. `run_id` names the run even where the agent sent no trace id.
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
FROM log_rows AS r FINAL;

-- Data points of all five types in one shape. A series is one resource, scope and set of
-- attributes. `value` is a gauge's or sum's value, else the sum of what was observed.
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
WHERE NOT bitTest(flags, 0);

-- `steps` and `findings` before their ARRAY JOIN: one row a run, with the same names as arrays.
-- ClickHouse reads every array that a view joins, even those that a query does not name, so a
-- query over many runs joins only what it needs: FROM step_arrays ARRAY JOIN name, error.
CREATE OR REPLACE VIEW step_arrays AS
SELECT
    trace_id, agent, service, version, prompt_version, environment, user, tenant, conversation_id, source,
    r.model AS run_model,
    r.start_time AS run_start_time,
    _partition_id AS arrival_day,
    arrayMap((id, span) -> leftPad(lower(hex(if(span = 0, id, span))), 16, '0'), steps.id, steps.span_id) AS span_id,
    steps.kind AS kind, steps.name AS name,
    arrayMap(offset -> addMicroseconds(r.start_time, offset), steps.offset) AS start_time,
    arrayMap(micros -> micros / 1e3, steps.duration) AS duration_ms,
    steps.error AS error, steps.error_type AS error_type, steps.error_message AS error_message,
    steps.provider AS provider, steps.model AS model,
    steps.input_tokens AS input_tokens, steps.cached_input_tokens AS cached_input_tokens,
    steps.output_tokens AS output_tokens, steps.cost_usd AS cost_usd,
    steps.result_bytes AS result_bytes, steps.risk AS risk
FROM run_rows AS r FINAL
WHERE trace_id NOT IN covered_runs;

CREATE OR REPLACE VIEW finding_arrays AS
SELECT
    trace_id, agent, service, version, prompt_version, environment, user, tenant, conversation_id, source,
    model,
    start_time AS run_start_time,
    _partition_id AS arrival_day,
    arrayMap(offset -> addMicroseconds(start_time, offset), findings.offset) AS time,
    findings.kind AS kind, findings.rule AS rule, findings.severity AS severity, findings.risk AS risk,
    findings.step_name AS step_name, findings.evidence AS evidence, findings.message AS message,
    arrayMap(waste -> JSONExtractUInt(waste, 'tokens'), findings.waste) AS wasted_tokens,
    arrayMap(waste -> JSONExtract(waste, 'cost_usd', 'Nullable(Float64)'), findings.waste) AS wasted_cost_usd
FROM run_rows FINAL
WHERE trace_id NOT IN covered_runs;
