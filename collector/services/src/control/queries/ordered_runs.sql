-- Only the root span's mark has the run's outcome.
SELECT
    trace_id, agent::String, title, (toUnixTimestamp64Nano(start_time) + duration)::UInt64,
    (outcome != 'running' AND arrayExists(it -> mapContains(it, 'spanwarden.run.outcome'), marks.attributes))::Bool
FROM run_rows
WHERE trace_id IN {ids: Array(String)}
ORDER BY revision DESC
LIMIT 1 BY trace_id
