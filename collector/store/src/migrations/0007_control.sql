-- The gate's decisions, and what collectors tell each other of holds and orders. `trace_id` holds
-- the run id that the gate was given, which need not be a trace id.

CREATE TABLE IF NOT EXISTS decision_rows (
    arrived DateTime CODEC(Delta, ZSTD(1)),
    trace_id String CODEC(ZSTD(1)),
    time DateTime64(9) CODEC(Delta, ZSTD(1)),
    id UInt64 CODEC(NONE),
    agent LowCardinality(String) CODEC(ZSTD(1)),
    tool LowCardinality(String) CODEC(ZSTD(1)),
    call_id String CODEC(ZSTD(1)),
    arguments String CODEC(ZSTD(3)),
    decision LowCardinality(String) CODEC(ZSTD(1)),
    would LowCardinality(String) CODEC(ZSTD(1)),
    risk Nullable(UInt8) CODEC(ZSTD(1)),
    reasons Array(String) CODEC(ZSTD(1)),
    rules Array(LowCardinality(String)) CODEC(ZSTD(1)),
    hint String CODEC(ZSTD(1)),
    message String CODEC(ZSTD(1)),
    hold_id String CODEC(ZSTD(1)),
    decided_by LowCardinality(String) CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(arrived)
ORDER BY (trace_id, time, id)
TTL arrived + toIntervalSecond(2592000)
SETTINGS {durable};

CREATE OR REPLACE VIEW decisions AS
SELECT
    leftPad(lower(hex(d.id)), 16, '0') AS id, time, trace_id AS run_id, agent, tool, call_id, arguments,
    decision, would, risk, reasons, rules, hint, message, hold_id, decided_by, _partition_id AS arrival_day
FROM decision_rows AS d FINAL;

-- Written only by the collector that opened the hold: once waiting, and once decided.
CREATE TABLE IF NOT EXISTS hold_rows (
    arrived DateTime,
    trace_id String,
    hold_id String,
    agent LowCardinality(String),
    decided UInt8,
    -- As the API gives it.
    hold String CODEC(ZSTD(3))
)
ENGINE = ReplacingMergeTree(decided)
PARTITION BY toDate(arrived)
ORDER BY hold_id
TTL arrived + toIntervalSecond(2592000)
SETTINGS {durable};

CREATE OR REPLACE VIEW holds AS
SELECT
    hold_id, trace_id AS run_id, agent,
    JSONExtractString(hold, 'tool') AS tool,
    JSONExtractRaw(hold, 'arguments') AS arguments,
    JSONExtract(hold, 'risk', 'Nullable(UInt8)') AS risk,
    JSONExtract(hold, 'rules', 'Array(String)') AS rules,
    JSONExtractString(hold, 'decision') AS decision,
    JSONExtractString(hold, 'by') AS decided_by,
    parseDateTime64BestEffort(JSONExtractString(hold, 'created_at'), 3) AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(hold, 'decided_at'), 3) AS decided_at
FROM hold_rows FINAL;

-- Decisions on other collectors' holds. ClickHouse's clock says which came first.
CREATE TABLE IF NOT EXISTS ruling_rows (
    arrived DateTime DEFAULT now(),
    time DateTime64(9) DEFAULT now64(9),
    trace_id String,
    hold_id String,
    id String,
    ruling String
)
ENGINE = MergeTree
PARTITION BY toDate(arrived)
ORDER BY hold_id
TTL arrived + toIntervalDay(8)
SETTINGS {durable};

-- The latest pause, resume or stop of each run and agent, and messages. An agent's never expires.
CREATE TABLE IF NOT EXISTS order_rows (
    arrived DateTime DEFAULT now(),
    trace_id String,
    key String,
    time UInt64,
    lasting Bool,
    body String
)
ENGINE = ReplacingMergeTree(time)
PARTITION BY if(lasting, toDate(0), toDate(arrived))
ORDER BY key
TTL if(lasting, toDateTime('2106-01-01 00:00:00'), arrived + toIntervalDay(8))
SETTINGS {durable};
