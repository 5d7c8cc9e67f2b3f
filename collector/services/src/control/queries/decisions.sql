-- The rows of one decision are alike, so no FINAL is needed, and `arrived` skips days.
SELECT
    leftPad(lower(hex(d.id)), 16, '0') AS id, time, trace_id AS run_id, agent, tool,
    nullIf(call_id, '') AS call_id, arguments, decision, nullIf(would::String, '') AS would, risk,
    reasons, rules, hint, nullIf(message, '') AS message, nullIf(hold_id, '') AS hold_id,
    decided_by AS "by", nullIf(conversation_id, '') AS conversation_id, nullIf(ordered_by, '') AS ordered_by
FROM decision_rows AS d
WHERE ({any_run: Bool} OR trace_id = {run_id: String})
    AND ({agent: String} = '' OR agent = {agent: String})
    AND arrived BETWEEN toDateTime({since: UInt32}) AND toDateTime({until: UInt32})
    AND (toUnixTimestamp64Nano(time)::UInt64, id) < ({after_time: UInt64}, {after_id: String})
ORDER BY time DESC, id DESC
LIMIT 1 BY id
LIMIT {limit: UInt32}
