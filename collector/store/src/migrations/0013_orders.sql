-- Signs of life from gated agents, and what the lists of holds and decisions are sorted and named by.

-- That an agent waits on a hold, or has taken its decision or a message. `subject` is the id of
-- either, and `trace_id` the run id that the gate was given. Times are in nanoseconds.
CREATE TABLE IF NOT EXISTS receipt_rows (
    arrived DateTime DEFAULT now(),
    trace_id String,
    subject String,
    time UInt64,
    -- If the agent is not back by then, it is taken to be gone.
    until UInt64,
    taken Bool,
    INDEX by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1
)
ENGINE = ReplacingMergeTree(time)
PARTITION BY toDate(arrived)
ORDER BY (subject, trace_id, taken)
TTL arrived + toIntervalSecond(2592000)
SETTINGS {durable};

ALTER TABLE hold_rows
    ADD COLUMN IF NOT EXISTS created UInt64
        DEFAULT toUnixTimestamp64Nano(parseDateTime64BestEffortOrZero(JSONExtractString(hold, 'created_at'), 9)),
    ADD COLUMN IF NOT EXISTS expires UInt64
        DEFAULT toUnixTimestamp64Nano(parseDateTime64BestEffortOrZero(JSONExtractString(hold, 'expires_at'), 9)),
    ADD COLUMN IF NOT EXISTS paused Bool DEFAULT JSONExtract(hold, 'rules', 'Array(String)') = ['gate.paused'];

-- Whose pause or stop made the gate hold or deny a call.
ALTER TABLE decision_rows ADD COLUMN IF NOT EXISTS ordered_by LowCardinality(String) CODEC(ZSTD(1));
