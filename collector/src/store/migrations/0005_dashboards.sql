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
