-- What keeps the cost of a query from growing with the store. An index of existing rows is built
-- in the background, and queries are right meanwhile.

-- Revisions of a run differ in these columns, so a condition on one could skip the latest and show
-- an earlier. `bitOr` and the hash hide them from all conditions but those in days.rs.
ALTER TABLE run_rows
    ADD INDEX IF NOT EXISTS by_time (
        bitOr(toUnixTimestamp64Nano(start_time), 0),
        bitOr(toUnixTimestamp64Nano(addNanoseconds(start_time, duration)), 0),
        revision
    ) TYPE minmax GRANULARITY 1,
    ADD INDEX IF NOT EXISTS by_conversation cityHash64(conversation_id) TYPE bloom_filter(0.0001) GRANULARITY 1,
    ADD INDEX IF NOT EXISTS by_short_id substring(trace_id, 1, 8) TYPE bloom_filter(0.001) GRANULARITY 1;

ALTER TABLE run_rows MATERIALIZE INDEX by_time, MATERIALIZE INDEX by_conversation, MATERIALIZE INDEX by_short_id;

-- The key alone would have a lookup read a granule of every part.
ALTER TABLE turn_rows ADD INDEX IF NOT EXISTS by_conversation conversation TYPE bloom_filter(0.001) GRANULARITY 1;

ALTER TABLE turn_rows MATERIALIZE INDEX by_conversation;

ALTER TABLE decision_rows ADD INDEX IF NOT EXISTS by_trace trace_id TYPE bloom_filter(0.001) GRANULARITY 1;

ALTER TABLE decision_rows MATERIALIZE INDEX by_trace;

-- The ids, hashed, that a collector on a server is about to write: see seen/announcements.rs.
CREATE TABLE IF NOT EXISTS written_rows (
    time DateTime DEFAULT now(),
    author UInt64,
    sequence UInt64,
    runs Array(UInt64) CODEC(NONE),
    ids Array(UInt64) CODEC(NONE)
)
ENGINE = MergeTree
PARTITION BY toStartOfInterval(time, INTERVAL 6 HOUR)
ORDER BY time
TTL time + INTERVAL 1 DAY
SETTINGS index_granularity = 64, {durable};

-- Agents' normals as of `learned`: see normal/snapshot.rs. An erasure deletes them all.
CREATE TABLE IF NOT EXISTS habit_rows (
    learned UInt64,
    resets UInt64,
    agent String,
    kind String,
    value String,
    earliest Array(UInt64),
    latest UInt64,
    obeyed Bool,
    arrived DateTime
)
ENGINE = MergeTree
PARTITION BY toDate(toDateTime(intDiv(learned, 1000000000)))
ORDER BY learned
TTL toDateTime(intDiv(learned, 1000000000)) + INTERVAL 3 DAY
SETTINGS {durable};

-- Search. Hashing every text would triple the cost of an insert, so a row is indexed only once its
-- day is over and `indexed` is set: see search_index.rs, which repeats these expressions.
ALTER TABLE content_rows ADD COLUMN IF NOT EXISTS indexed Bool CODEC(ZSTD(1));

ALTER TABLE span_rows ADD COLUMN IF NOT EXISTS indexed Bool CODEC(ZSTD(1));

ALTER TABLE log_rows ADD COLUMN IF NOT EXISTS indexed Bool CODEC(ZSTD(1));

ALTER TABLE content_rows
    ADD INDEX IF NOT EXISTS by_indexed indexed TYPE minmax GRANULARITY 1,
    ADD INDEX IF NOT EXISTS by_text if(indexed, lower(text), '') TYPE ngrambf_v1(4, 32768, 1, 0) GRANULARITY 1;

ALTER TABLE span_rows
    ADD INDEX IF NOT EXISTS by_indexed indexed TYPE minmax GRANULARITY 1,
    ADD INDEX IF NOT EXISTS by_text if(indexed AND notEmpty(step_kind), lower(concat(arrayStringConcat(mapValues(attributes), ' '), ' ', status_message)), '') TYPE ngrambf_v1(4, 16384, 1, 0) GRANULARITY 1;

ALTER TABLE log_rows
    ADD INDEX IF NOT EXISTS by_indexed indexed TYPE minmax GRANULARITY 1,
    ADD INDEX IF NOT EXISTS by_text if(indexed AND notEmpty(home), lower(concat(arrayStringConcat(mapValues(attributes), ' '), ' ', body)), '') TYPE ngrambf_v1(4, 16384, 1, 0) GRANULARITY 1;

-- `detail` is most of a run's summary, and this is all that a list needs of it.
ALTER TABLE run_rows ADD COLUMN IF NOT EXISTS has_unpriced_calls Bool DEFAULT position(detail, '"code":"unknown_price"') > 0 CODEC(ZSTD(1));

CREATE OR REPLACE VIEW runs AS
SELECT
    trace_id, agent, service, version, prompt_version, environment, user, tenant, conversation_id, source,
    model, title, start_time,
    addNanoseconds(start_time, duration) AS end_time,
    duration / 1e6 AS duration_ms,
    outcome, error_message, step_count, llm_calls, tool_calls, tool_errors,
    input_tokens, cached_input_tokens, cache_write_tokens, output_tokens, reasoning_tokens, cost_usd,
    risk, unassessed_steps, health, flags, detail, arrived,
    fromUnixTimestamp64Nano(revision::Int64, 'UTC') AS judged_at,
    -- YYYYMMDD. A lower bound on it skips older days, which under FINAL no time column does.
    _partition_id AS arrival_day,
    has_unpriced_calls
FROM run_rows FINAL
WHERE trace_id NOT IN covered_runs;

-- As before, with `arrival_day`.
CREATE OR REPLACE VIEW steps AS
SELECT
    trace_id, agent, service, version, prompt_version, environment, user, tenant, conversation_id, source,
    r.model AS run_model,
    r.start_time AS run_start_time,
    leftPad(lower(hex(s_id)), 16, '0') AS id,
    leftPad(lower(hex(if(s_span_id = 0, s_id, s_span_id))), 16, '0') AS span_id,
    if(s_parent_id = 0, '', leftPad(lower(hex(s_parent_id)), 16, '0')) AS parent_id,
    position, kind, phase, name, sub_agent,
    addMicroseconds(r.start_time, s_offset) AS start_time,
    s_duration / 1e3 AS duration_ms,
    error, error_type, s_error_message AS error_message, provider, s_model AS model,
    s_input_tokens AS input_tokens, s_cached_input_tokens AS cached_input_tokens,
    s_output_tokens AS output_tokens, s_cost_usd AS cost_usd, result_bytes, shape, tool_kind, s_risk AS risk,
    reasonable, correct, necessary, quality_reason, reasoning, arrived, _partition_id AS arrival_day
FROM run_rows AS r FINAL
ARRAY JOIN
    arrayEnumerate(steps.error) AS position,
    steps.id AS s_id, steps.span_id AS s_span_id, steps.parent_id AS s_parent_id,
    steps.kind AS kind, steps.phase AS phase, steps.name AS name, steps.agent AS sub_agent,
    steps.offset AS s_offset, steps.duration AS s_duration,
    steps.error AS error, steps.error_type AS error_type, steps.error_message AS s_error_message,
    steps.provider AS provider, steps.model AS s_model,
    steps.input_tokens AS s_input_tokens, steps.cached_input_tokens AS s_cached_input_tokens,
    steps.output_tokens AS s_output_tokens, steps.cost_usd AS s_cost_usd,
    steps.result_bytes AS result_bytes, steps.shape AS shape, steps.tool_kind AS tool_kind, steps.risk AS s_risk,
    steps.reasonable AS reasonable, steps.correct AS correct, steps.necessary AS necessary,
    steps.quality_reason AS quality_reason, steps.reasoning AS reasoning
WHERE trace_id NOT IN covered_runs;

CREATE OR REPLACE VIEW findings AS
SELECT
    trace_id, agent, service, version, prompt_version, environment, user, tenant, conversation_id, source,
    model,
    start_time AS run_start_time,
    leftPad(lower(hex(f_id)), 16, '0') AS id,
    addMicroseconds(start_time, f_offset) AS time,
    kind, rule, severity, f_risk AS risk,
    arrayMap(step -> leftPad(lower(hex(step)), 16, '0'), f_steps) AS step_ids,
    step_name, evidence, message, hint,
    JSONExtractUInt(waste, 'tokens') AS wasted_tokens,
    JSONExtract(waste, 'cost_usd', 'Nullable(Float64)') AS wasted_cost_usd,
    arrived, _partition_id AS arrival_day
FROM run_rows FINAL
ARRAY JOIN
    findings.id AS f_id, findings.kind AS kind, findings.rule AS rule, findings.severity AS severity,
    findings.risk AS f_risk, findings.steps AS f_steps, findings.step_name AS step_name,
    findings.offset AS f_offset, findings.evidence AS evidence, findings.message AS message,
    findings.hint AS hint, findings.waste AS waste
WHERE trace_id NOT IN covered_runs;
