-- 2: it needs a person; 1: it waits for a resume; 0: it is decided, or its collector is gone.
SELECT hold_id, multiIf(decided = 1 OR expires < {overdue: UInt64}, 0, paused, 1, 2)::UInt8 AS place, created
FROM hold_rows FINAL
WHERE arrived >= toDateTime({since: UInt32})
    AND startsWith(hold_id, {id: String})
    AND ({run_id: String} = '' OR trace_id = {run_id: String})
    AND ({agent: String} = '' OR agent = {agent: String})
    AND (place > 0 OR (
        {decided: Bool}
        AND (place, created, hold_id) < ({after_place: UInt8}, {after_created: UInt64}, {after_id: String})
    ))
ORDER BY created DESC, hold_id DESC
LIMIT {limit: UInt32} BY if(place = 0, '', hold_id)
