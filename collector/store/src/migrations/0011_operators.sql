-- Runs that were erased, for the other collectors on this server to drop from their memory.
CREATE TABLE IF NOT EXISTS erasure_rows (
    time DateTime64(6) DEFAULT now64(6),
    author UInt64,
    run_ids Array(String)
)
ENGINE = MergeTree
ORDER BY time
TTL toDateTime(time) + toIntervalDay(8)
SETTINGS {durable};

-- Findings that operators have chosen to ignore. `trace_id` is set where one quotes a run's call.
CREATE TABLE IF NOT EXISTS ignore_rows (
    arrived DateTime DEFAULT now(),
    trace_id String,
    id String,
    undone UInt8,
    -- As the API gives it.
    body String
)
ENGINE = ReplacingMergeTree(undone)
ORDER BY id
SETTINGS {durable};

-- An agent's normal is learned from the runs that started after its latest reset.
CREATE TABLE IF NOT EXISTS normal_reset_rows (
    agent String,
    time UInt64
)
ENGINE = ReplacingMergeTree(time)
ORDER BY agent
SETTINGS {durable};
