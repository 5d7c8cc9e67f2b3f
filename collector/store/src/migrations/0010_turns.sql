-- Runs that rest on more than their own trace: on earlier turns, on other traces, or on items that
-- have expired.

-- The spans and log records that a revision was judged on. A trace that has fewer has lost some.
ALTER TABLE run_rows ADD COLUMN IF NOT EXISTS items UInt32 CODEC(ZSTD(1));

-- A piece is the first `shared` bytes of the piece `base`, and then its own text.
ALTER TABLE content_rows ADD COLUMN IF NOT EXISTS base UInt64 CODEC(ZSTD(1)), ADD COLUMN IF NOT EXISTS shared UInt32 CODEC(ZSTD(1));

-- One row a trace that names a conversation. It quotes what was said, so it expires with content.
CREATE TABLE IF NOT EXISTS turn_rows (
    arrived DateTime CODEC(ZSTD(1)),
    revision UInt64 CODEC(ZSTD(1)),
    -- A hash of the service and the conversation's id.
    conversation String CODEC(ZSTD(1)),
    trace_id String CODEC(ZSTD(1)),
    -- 0: a hook's turn; 1: one prompt's events; 2: a trace; 3: a session's events.
    extent UInt8 CODEC(ZSTD(1)),
    -- In nanoseconds.
    start_time UInt64 CODEC(ZSTD(1)),
    end_time UInt64 CODEC(ZSTD(1)),
    items UInt32 CODEC(ZSTD(1)),
    running Bool CODEC(ZSTD(1)),
    -- Hashes, or 0 for none: of the memory and the other traces that it was judged with, and of
    -- the memory that it left.
    recalled UInt64 CODEC(ZSTD(1)),
    joined UInt64 CODEC(ZSTD(1)),
    remembered UInt64 CODEC(ZSTD(1)),
    -- JSON.
    memory String CODEC(ZSTD(3))
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(arrived)
ORDER BY (conversation, trace_id)
SETTINGS index_granularity = 256, {bulk}, {durable};

-- A trace whose items are counted in another run of the same service and session. Each revision of
-- that run lists all such traces, and itself if none is left.
CREATE TABLE IF NOT EXISTS join_rows (
    arrived DateTime,
    -- 0 for a trace that an earlier version hid, and did not count.
    revision UInt64,
    covered_by String,
    trace_id String,
    -- That run has the items that ended in this time, in nanoseconds.
    ended_from UInt64,
    ended_before UInt64
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(arrived)
ORDER BY (covered_by, trace_id)
SETTINGS {durable};

INSERT INTO join_rows (arrived, covered_by, trace_id)
SELECT DISTINCT logged.arrived, traced.trace_id, logged.trace_id
FROM (
    SELECT arrived, trace_id, service, conversation_id, start_time, duration FROM run_rows
    WHERE derived AND conversation_id != '' AND items = 0
) AS logged
INNER JOIN (
    SELECT trace_id, service, conversation_id, start_time, duration FROM run_rows
    WHERE NOT derived AND conversation_id IN (SELECT conversation_id FROM run_rows WHERE derived AND conversation_id != '')
) AS traced ON logged.conversation_id = traced.conversation_id AND logged.service = traced.service
WHERE logged.start_time <= addNanoseconds(traced.start_time, traced.duration)
    AND traced.start_time <= addNanoseconds(logged.start_time, logged.duration);

CREATE OR REPLACE VIEW run_covers AS
SELECT DISTINCT trace_id, covered_by
FROM join_rows
WHERE trace_id != covered_by AND if(
    revision = 0,
    trace_id NOT IN (SELECT covered_by FROM join_rows WHERE revision > 0),
    (covered_by, revision) IN (SELECT covered_by, max(revision) FROM join_rows GROUP BY covered_by)
);
