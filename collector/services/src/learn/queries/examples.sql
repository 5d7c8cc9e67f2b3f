-- The latest runs that have the error, once each.
SELECT trace_id, step_id, time, agent, version, source, tool, message, silent, run_outcome
FROM errors
WHERE /* condition */
ORDER BY time DESC, trace_id
LIMIT 1 BY trace_id
LIMIT 20
