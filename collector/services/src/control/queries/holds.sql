SELECT hold_id, '', hold
FROM hold_rows FINAL
WHERE startsWith(hold_id, {id: String})
    AND ({run_id: String} = '' OR trace_id = {run_id: String})
    AND ({agent: String} = '' OR agent = {agent: String})
    AND if(decided, {decided: Bool}, {waiting: Bool})
ORDER BY arrived DESC
LIMIT {limit: UInt32}
