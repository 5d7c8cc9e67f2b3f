-- Telemetry and runs. These tables are private: users read the views of 0002.
--
-- Every table is partitioned by day of arrival, so that a batch touches one or two partitions
-- whatever its timestamps say, and expires by dropping whole parts. Every table collapses rows with
-- the same key, so that writing a row twice is harmless to a reader that says FINAL.
-- `{durable}` and `{bulk}` stand for the settings in migrate.rs.

CREATE TABLE IF NOT EXISTS span_rows (
    arrived DateTime CODEC(Delta, ZSTD(1)),
    imported Bool CODEC(ZSTD(1)),
    service LowCardinality(String) CODEC(ZSTD(1)),
    -- Resource and scope: as JSON for the views, and as protobuf for export.
    origin_json LowCardinality(String) CODEC(ZSTD(1)),
    origin LowCardinality(String) CODEC(ZSTD(1)),
    trace_id String CODEC(ZSTD(1)),
    span_id UInt64 CODEC(NONE),
    parent_span_id UInt64 CODEC(ZSTD(1)),
    start_time DateTime64(9) CODEC(Delta, ZSTD(1)),
    duration UInt64 CODEC(ZSTD(1)),
    name LowCardinality(String) CODEC(ZSTD(1)),
    kind UInt8 CODEC(ZSTD(1)),
    trace_state String CODEC(ZSTD(1)),
    status_code UInt8 CODEC(ZSTD(1)),
    status_message String CODEC(ZSTD(1)),
    step_kind LowCardinality(String) CODEC(ZSTD(1)),
    attributes Map(LowCardinality(String), String) CODEC(ZSTD(3)),
    events Array(Tuple(time DateTime64(9), name LowCardinality(String), attributes Map(LowCardinality(String), String))) CODEC(ZSTD(3)),
    links Array(Tuple(trace_id String, span_id String, trace_state String, attributes Map(LowCardinality(String), String))) CODEC(ZSTD(1)),
    -- The span as protobuf, less what the other columns hold exactly.
    rest String CODEC(ZSTD(3)),
    INDEX by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_time start_time TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(arrived)
PRIMARY KEY (service, trace_id)
ORDER BY (service, trace_id, start_time, span_id)
SETTINGS {bulk}, {durable};

CREATE TABLE IF NOT EXISTS log_rows (
    arrived DateTime CODEC(Delta, ZSTD(1)),
    imported Bool CODEC(ZSTD(1)),
    service LowCardinality(String) CODEC(ZSTD(1)),
    origin_json LowCardinality(String) CODEC(ZSTD(1)),
    origin LowCardinality(String) CODEC(ZSTD(1)),
    -- The trace that an agent's record belongs to, its own or a derived one; else empty.
    home String CODEC(ZSTD(1)),
    hash UInt64 CODEC(NONE),
    time DateTime64(9) CODEC(Delta, ZSTD(1)),
    trace_id String CODEC(ZSTD(1)),
    span_id UInt64 CODEC(ZSTD(1)),
    trace_flags UInt8 CODEC(ZSTD(1)),
    severity_number UInt8 CODEC(ZSTD(1)),
    severity_text LowCardinality(String) CODEC(ZSTD(1)),
    event_name LowCardinality(String) CODEC(ZSTD(1)),
    body String CODEC(ZSTD(3)),
    attributes Map(LowCardinality(String), String) CODEC(ZSTD(3)),
    rest String CODEC(ZSTD(3)),
    INDEX by_home home TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1,
    INDEX by_time time TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(arrived)
PRIMARY KEY (service, home, time)
ORDER BY (service, home, time, hash)
SETTINGS {bulk}, {durable};

-- One row a data point, of any of the five types.
CREATE TABLE IF NOT EXISTS metric_rows (
    arrived DateTime CODEC(Delta, ZSTD(1)),
    service LowCardinality(String) CODEC(ZSTD(1)),
    origin_json LowCardinality(String) CODEC(ZSTD(1)),
    origin LowCardinality(String) CODEC(ZSTD(1)),
    type LowCardinality(String) CODEC(ZSTD(1)),
    name LowCardinality(String) CODEC(ZSTD(1)),
    description LowCardinality(String) CODEC(ZSTD(1)),
    unit LowCardinality(String) CODEC(ZSTD(1)),
    -- A hash of the origin and the attributes.
    series UInt64 CODEC(ZSTD(1)),
    hash UInt64 CODEC(NONE),
    attributes Map(LowCardinality(String), String) CODEC(ZSTD(1)),
    start_time DateTime64(9) CODEC(Delta, ZSTD(1)),
    time DateTime64(9) CODEC(Delta, ZSTD(1)),
    flags UInt32 CODEC(ZSTD(1)),
    temporality Int32 CODEC(ZSTD(1)),
    monotonic Bool CODEC(ZSTD(1)),
    -- A gauge's or sum's value, else the sum of what was observed.
    value Float64 CODEC(ZSTD(1)),
    count UInt64 CODEC(Delta, ZSTD(1)),
    min Float64 CODEC(ZSTD(1)),
    max Float64 CODEC(ZSTD(1)),
    -- An exponential histogram's positive buckets are here too.
    bucket_counts Array(UInt64) CODEC(ZSTD(1)),
    bounds Array(Float64) CODEC(ZSTD(1)),
    scale Int32 CODEC(ZSTD(1)),
    zero_count UInt64 CODEC(ZSTD(1)),
    positive_offset Int32 CODEC(ZSTD(1)),
    negative_offset Int32 CODEC(ZSTD(1)),
    negative_counts Array(UInt64) CODEC(ZSTD(1)),
    quantiles Array(Tuple(quantile Float64, value Float64)) CODEC(ZSTD(1)),
    exemplars Array(Tuple(attributes Map(LowCardinality(String), String), time DateTime64(9), value Float64, span_id String, trace_id String)) CODEC(ZSTD(1)),
    -- The metric with this one point, as protobuf.
    metric String CODEC(ZSTD(3)),
    INDEX by_time time TYPE minmax GRANULARITY 1
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(arrived)
PRIMARY KEY (type, service, name, series, time)
ORDER BY (type, service, name, series, time, hash)
SETTINGS {bulk}, {durable};

-- Each message once a trace. Neighbours resemble each other, so large blocks compress well.
CREATE TABLE IF NOT EXISTS content_rows (
    arrived DateTime CODEC(Delta, ZSTD(1)),
    service LowCardinality(String) CODEC(ZSTD(1)),
    trace_id String CODEC(ZSTD(1)),
    id UInt64 CODEC(Delta, ZSTD(1)),
    text String CODEC(ZSTD(3)),
    INDEX by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(arrived)
PRIMARY KEY (service, trace_id)
ORDER BY (service, trace_id, id)
SETTINGS index_granularity = 4096, max_compress_block_size = 4194304, {bulk}, {durable};

CREATE TABLE IF NOT EXISTS media_rows (
    arrived DateTime,
    trace_id String,
    hash String,
    data String
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(arrived)
ORDER BY (trace_id, hash)
SETTINGS index_granularity = 16, {durable};

-- One row a revision of a run. Its steps and findings are in the row, so that a new revision
-- replaces them all at once, and a query that does not name them does not read them.
CREATE TABLE IF NOT EXISTS run_rows (
    arrived DateTime CODEC(ZSTD(1)),
    revision UInt64 CODEC(ZSTD(1)),
    -- Built from logs, under a trace id that we made.
    derived Bool CODEC(ZSTD(1)),
    trace_id String CODEC(ZSTD(1)),
    agent LowCardinality(String) CODEC(ZSTD(1)),
    service LowCardinality(String) CODEC(ZSTD(1)),
    version LowCardinality(String) CODEC(ZSTD(1)),
    prompt_version LowCardinality(String) CODEC(ZSTD(1)),
    model LowCardinality(String) CODEC(ZSTD(1)),
    environment LowCardinality(String) CODEC(ZSTD(1)),
    user String CODEC(ZSTD(1)),
    tenant String CODEC(ZSTD(1)),
    conversation_id String CODEC(ZSTD(1)),
    source LowCardinality(String) CODEC(ZSTD(1)),
    title String CODEC(ZSTD(3)),
    start_time DateTime64(9, 'UTC') CODEC(ZSTD(1)),
    duration UInt64 CODEC(ZSTD(1)),
    outcome LowCardinality(String) CODEC(ZSTD(1)),
    step_count UInt32 CODEC(ZSTD(1)),
    llm_calls UInt32 CODEC(ZSTD(1)),
    tool_calls UInt32 CODEC(ZSTD(1)),
    tool_errors UInt32 CODEC(ZSTD(1)),
    input_tokens UInt64 CODEC(ZSTD(1)),
    cached_input_tokens UInt64 CODEC(ZSTD(1)),
    cache_write_tokens UInt64 CODEC(ZSTD(1)),
    output_tokens UInt64 CODEC(ZSTD(1)),
    reasoning_tokens UInt64 CODEC(ZSTD(1)),
    cost_usd Nullable(Float64) CODEC(ZSTD(1)),
    risk Nullable(UInt8) CODEC(ZSTD(1)),
    unassessed_steps UInt32 CODEC(ZSTD(1)),
    health Float64 CODEC(ZSTD(1)),
    flags Array(LowCardinality(String)) CODEC(ZSTD(1)),
    error_message String CODEC(ZSTD(3)),
    -- JSON: health_parts, waste, touched, evaluations and notices.
    detail String CODEC(ZSTD(3)),
    steps Array(Tuple(
        id UInt64,
        -- 0 where it equals the id.
        span_id UInt64,
        parent_id UInt64,
        kind LowCardinality(String),
        phase LowCardinality(String),
        name LowCardinality(String),
        agent LowCardinality(String),
        -- In microseconds, from the run's start.
        offset UInt64,
        duration UInt64,
        error Bool,
        error_type LowCardinality(String),
        error_message String,
        provider LowCardinality(String),
        model LowCardinality(String),
        input_tokens UInt32,
        cached_input_tokens UInt32,
        output_tokens UInt32,
        cost_usd Nullable(Float64),
        result_bytes UInt32,
        -- The form of the arguments or the reply, without their content.
        shape LowCardinality(String),
        tool_kind LowCardinality(String),
        risk Nullable(UInt8),
        reasonable Nullable(Bool),
        correct Nullable(Bool),
        necessary Nullable(Bool),
        quality_reason String,
        reasoning String
    )) CODEC(ZSTD(3)),
    findings Array(Tuple(
        id UInt64,
        kind LowCardinality(String),
        rule LowCardinality(String),
        severity LowCardinality(String),
        risk Nullable(UInt8),
        steps Array(UInt64),
        -- Of the first step.
        step_name LowCardinality(String),
        offset UInt64,
        evidence String,
        message String,
        hint String,
        -- JSON, or empty.
        waste String
    )) CODEC(ZSTD(3)),
    -- The verdicts that otel_traces shows, for the root and for spans with a risk or a finding.
    marks Array(Tuple(span_id UInt64, attributes Map(LowCardinality(String), LowCardinality(String)))) CODEC(ZSTD(1)),
    -- The key alone would have a lookup read a granule of every part.
    INDEX by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(arrived)
ORDER BY trace_id
SETTINGS index_granularity = 2048, {bulk}, {durable};

-- What people have said of findings. It expires with the runs.
CREATE TABLE IF NOT EXISTS review_rows (
    arrived DateTime DEFAULT now(),
    trace_id String,
    finding_id String,
    verdict LowCardinality(String),
    note String,
    by String,
    time DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(time)
PARTITION BY toYYYYMM(arrived)
ORDER BY (trace_id, finding_id)
SETTINGS {durable};
