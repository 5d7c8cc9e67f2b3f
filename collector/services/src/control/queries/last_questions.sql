SELECT trace_id, argMax(agent::String, time), toUnixTimestamp64Nano(max(time))::UInt64
FROM decision_rows
WHERE trace_id IN {ids: Array(String)} AND decided_by = 'gate'
GROUP BY trace_id
