-- Runs, steps and findings as users read them: the latest revision of each run.

-- An agent that sends both would otherwise be counted from its logs and again from its trace.
CREATE OR REPLACE VIEW run_covers AS
SELECT logged.trace_id AS trace_id, traced.trace_id AS covered_by
FROM (
    SELECT trace_id, conversation_id, start_time, duration FROM run_rows
    WHERE derived AND conversation_id != ''
) AS logged
INNER JOIN (
    SELECT trace_id, conversation_id, start_time, duration FROM run_rows
    WHERE NOT derived AND conversation_id IN (SELECT conversation_id FROM run_rows WHERE derived AND conversation_id != '')
) AS traced ON logged.conversation_id = traced.conversation_id
WHERE logged.start_time <= addNanoseconds(traced.start_time, traced.duration)
    AND traced.start_time <= addNanoseconds(logged.start_time, logged.duration);

CREATE OR REPLACE VIEW covered_runs AS
SELECT DISTINCT trace_id FROM run_covers;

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
    _partition_id AS arrival_day
FROM run_rows FINAL
WHERE trace_id NOT IN covered_runs;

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
    reasonable, correct, necessary, quality_reason, reasoning, arrived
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
    arrived
FROM run_rows FINAL
ARRAY JOIN
    findings.id AS f_id, findings.kind AS kind, findings.rule AS rule, findings.severity AS severity,
    findings.risk AS f_risk, findings.steps AS f_steps, findings.step_name AS step_name,
    findings.offset AS f_offset, findings.evidence AS evidence, findings.message AS message,
    findings.hint AS hint, findings.waste AS waste
WHERE trace_id NOT IN covered_runs;

-- The full text of each message, for searching.
CREATE OR REPLACE VIEW content AS
SELECT trace_id, service, toUInt32(id) AS position, text, arrived
FROM content_rows FINAL;

CREATE OR REPLACE VIEW reviews AS
SELECT trace_id, finding_id, verdict, note, by, time
FROM review_rows FINAL;
