SELECT
    id, time, run_id, agent, tool, nullIf(call_id, '') AS call_id, arguments, decision,
    nullIf(would::String, '') AS would, risk, reasons, rules, hint, nullIf(message, '') AS message,
    nullIf(hold_id, '') AS hold_id, decided_by AS "by", nullIf(conversation_id, '') AS conversation_id
FROM decisions
WHERE ({run_id: String} = '' OR run_id = {run_id: String})
    AND ({agent: String} = '' OR agent = {agent: String})
ORDER BY time DESC
LIMIT {limit: UInt32}
