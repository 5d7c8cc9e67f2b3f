-- Error patterns and behaviours. No count is stored: the views derive them from the latest
-- revision of each run, so they hold when a run is reopened, rescanned or erased.

ALTER TABLE run_rows ADD COLUMN IF NOT EXISTS errors Array(Tuple(
    bucket UInt64,
    -- 0 where the run itself failed.
    step_id UInt64,
    -- In microseconds, from the run's start.
    offset UInt64,
    kind LowCardinality(String),
    silent Bool,
    runs_code Bool,
    tool LowCardinality(String),
    provider LowCardinality(String),
    error_type LowCardinality(String),
    status UInt16,
    template String,
    message String
)) CODEC(ZSTD(3));

-- What people decided has no TTL. The collector deletes its own patterns with their last error.
CREATE TABLE IF NOT EXISTS pattern_rows (
    id String,
    revision UInt64,
    -- JSON.
    definition String CODEC(ZSTD(1))
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY id
SETTINGS {durable};

-- The pattern whose rule takes each bucket, or '' for none.
CREATE TABLE IF NOT EXISTS bucket_rows (
    bucket String,
    revision UInt64,
    pattern_id String
)
ENGINE = ReplacingMergeTree(revision)
ORDER BY bucket
SETTINGS {durable};

CREATE OR REPLACE VIEW pattern_definitions AS
SELECT
    id,
    JSONExtractString(definition, 'name') AS name,
    JSONExtractString(definition, 'category') AS category,
    JSONExtractString(definition, 'state') AS state,
    JSONExtractString(definition, 'labelled_by') AS labelled_by,
    JSONExtractRaw(definition, 'rules') AS rules,
    JSONExtractString(definition, 'note') AS note,
    parseDateTime64BestEffortOrNull(JSONExtractString(definition, 'created_at'), 9, 'UTC') AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(definition, 'edited_at'), 9, 'UTC') AS edited_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(definition, 'fixed_at'), 9, 'UTC') AS fixed_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(definition, 'returned_at'), 9, 'UTC') AS returned_at
FROM pattern_rows FINAL
WHERE JSONExtractString(definition, 'merged_into') = '';

-- One row an error. `pattern_id` is empty for one that no pattern explains.
CREATE OR REPLACE VIEW errors AS
SELECT e.*, p.pattern_id AS pattern_id, p.name AS pattern_name, p.category AS category, p.state AS pattern_state
FROM (
    SELECT
        trace_id, agent, service, version, prompt_version, environment, user, tenant, conversation_id, source, model,
        outcome AS run_outcome,
        start_time AS run_start_time,
        addMicroseconds(start_time, e_offset) AS time,
        if(e_step_id = 0, '', leftPad(lower(hex(e_step_id)), 16, '0')) AS step_id,
        kind, silent, runs_code, tool, provider, error_type, status, template, message,
        leftPad(lower(hex(e_bucket)), 16, '0') AS bucket,
        arrived, _partition_id AS arrival_day
    FROM run_rows FINAL
    ARRAY JOIN
        errors.bucket AS e_bucket, errors.step_id AS e_step_id, errors.offset AS e_offset, errors.kind AS kind,
        errors.silent AS silent, errors.runs_code AS runs_code, errors.tool AS tool, errors.provider AS provider,
        errors.error_type AS error_type, errors.status AS status, errors.template AS template, errors.message AS message
    WHERE trace_id NOT IN covered_runs
) AS e
LEFT JOIN (
    SELECT b.bucket AS bucket, b.pattern_id AS pattern_id, d.name AS name, d.category AS category, d.state AS state
    FROM bucket_rows AS b FINAL
    INNER JOIN pattern_definitions AS d ON b.pattern_id = d.id
) AS p ON e.bucket = p.bucket;

CREATE OR REPLACE VIEW patterns AS
SELECT d.*, c.error_count AS errors, c.run_count AS runs, c.first_seen AS first_seen, c.last_seen AS last_seen,
    c.agents AS agents, c.versions AS versions
FROM pattern_definitions AS d
LEFT JOIN (
    SELECT
        pattern_id, count() AS error_count, uniqExact(trace_id) AS run_count,
        minOrNull(time) AS first_seen, maxOrNull(time) AS last_seen,
        arraySort(groupUniqArray(100)(agent)) AS agents,
        arraySort(groupUniqArrayIf(100)(version, version != '')) AS versions
    FROM errors
    GROUP BY pattern_id
) AS c ON d.id = c.pattern_id
WHERE c.error_count > 0 OR d.edited_at IS NOT NULL;

-- One row a finished run, with its tools in order of first use and roughly how often it called each.
CREATE OR REPLACE VIEW run_paths AS
WITH
    arraySlice(arrayFilter((name, kind) -> kind = 'tool', steps.name, steps.kind), 1, 500)::Array(String) AS calls
SELECT
    trace_id, agent, service, version, prompt_version, environment, user, tenant, conversation_id, source, model,
    start_time, duration / 1e6 AS duration_ms, outcome, health, flags, cost_usd,
    input_tokens + output_tokens AS tokens, tool_calls,
    arraySlice(arrayDistinct(calls), 1, 24) AS tools,
    arrayMap(tool -> roundDown(countEqual(calls, tool), [1, 3, 10, 30])::UInt8, tools) AS repeats,
    if(empty(tools), 'no tools', arrayStringConcat(
        arrayMap((tool, times) -> if(times = 1, tool, concat(tool, ' ×', toString(times), '+')), tools, repeats), ' → '
    )) AS path,
    leftPad(lower(hex(xxHash64(concat(agent, '\n', path)))), 16, '0') AS path_id,
    arrived, _partition_id AS arrival_day
FROM run_rows FINAL
WHERE outcome != 'running' AND trace_id NOT IN covered_runs;
