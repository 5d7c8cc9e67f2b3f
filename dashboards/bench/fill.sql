-- Made-up runs of 20 steps, one span each, spread evenly over the last seven days.
-- Runs {first} to {first} + {count} of {runs}, ending at {now}.

INSERT INTO spanwarden.run_rows (
    arrived, revision, trace_id, agent, service, version, prompt_version, model, environment, user,
    tenant, conversation_id, source, title, start_time, duration, outcome, step_count, llm_calls,
    tool_calls, tool_errors, input_tokens, cached_input_tokens, output_tokens, cost_usd, risk,
    health, flags, detail, steps, findings, marks, errors
)
WITH
    cityHash64(number) AS dice,
    toDateTime({now:UInt32} - intDiv(({runs:UInt64} - number) * 604800, {runs:UInt64})) AS at,
    concat('agent-', dice % 8) AS its_agent,
    concat('model-', dice % 5) AS its_model,
    dice % 19 = 0 AS is_flagged,
    arrayMap(step -> cityHash64(number, step), range(20)) AS ids
SELECT
    at, 1, lower(hex(sipHash128(number))), its_agent, its_agent,
    concat('1.', intDiv(number * 3, {runs:UInt64})), concat('p', dice % 3), its_model, 'production',
    concat('user-', dice % 5003), concat('tenant-', dice % 53), hex(intDiv(number, 3)), 'live',
    concat('Look into ticket ', number), at, 1000000 * (500 + dice % 60000),
    if(dice % 23 = 0, 'error', 'success'), 20, 10, 10, dice % 3,
    dice % 90001, dice % 9001, dice % 3001, dice % 1009 / 1e4, if(is_flagged, 75, 10),
    if(is_flagged, 0.5, 0.97), if(is_flagged, ['risk'], []), '{}',
    arrayMap((id, step) -> (
        id, 0, 0, if(step % 2, 'tool', 'llm'), if(step % 2, 'action', 'reasoning'),
        if(step % 2, concat('tool-', id % 40), its_model), '', step * 1000000, id % 3000017,
        id % 31 = 0, if(id % 31 = 0, 'Timeout', ''), if(id % 31 = 0, concat('no answer from host ', id % 997), ''),
        if(step % 2, '', 'provider'), if(step % 2, '', its_model),
        if(step % 2, 0, id % 9001), if(step % 2, 0, id % 907), if(step % 2, 0, id % 307),
        if(step % 2, NULL, id % 1009 / 1e5), if(step % 2, id % 20011, 0), '', '', if(step % 2, id % 29, NULL),
        NULL, NULL, NULL, '', if(step % 2, '', concat('The result points at ', hex(id), ', so read that next.'))
    ), ids, range(20)),
    arrayMap(id -> (
        id, if(is_flagged, ['risk', 'loop', 'silent_failure'][1 + id % 3], 'anomaly'), concat('rule.', id % 30),
        if(is_flagged, 'high', 'info'), 75, [id], 'tool-1', 0, hex(id), concat('Something about ', hex(id)), 'Try another way.', ''
    ), arraySlice(ids, 2, if(is_flagged, 2, dice % 7 = 0))),
    [(ids[1], map('spanwarden.run.outcome', 'success', 'spanwarden.run.risk', if(is_flagged, '75', '10')))],
    arrayMap(id -> (
        id % 200, id, 0, 'tool', false, false, concat('tool-', id % 40), '', 'Timeout', 0,
        'no answer from host <n>', concat('no answer from host ', id % 997)
    ), arrayFilter(id -> id % 31 = 0, ids))
FROM numbers({first:UInt64}, {count:UInt64});

INSERT INTO spanwarden.span_rows (
    arrived, service, origin_json, trace_id, span_id, parent_span_id, start_time, duration, name, step_kind, attributes
)
WITH toDateTime({now:UInt32} - intDiv(({runs:UInt64} - number) * 604800, {runs:UInt64})) AS at
SELECT
    at, concat('agent-', cityHash64(number) % 8), '{"resource":{}}', lower(hex(sipHash128(number))),
    cityHash64(number, step), if(step = 0, 0, cityHash64(number, 0::UInt8)), at + step, 1000000,
    if(step % 2, 'execute_tool', 'chat'), if(step % 2, 'tool', 'llm'),
    map('gen_ai.operation.name', if(step % 2, 'execute_tool', 'chat'))
FROM numbers({first:UInt64}, {count:UInt64})
ARRAY JOIN range(20) AS step;
