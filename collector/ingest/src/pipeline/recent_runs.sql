-- Of the finished runs that were judged since a time, the latest of the busiest agents.
WITH
    judged AS (
        SELECT
            trace_id, toString(agent) AS agent_name, toUnixTimestamp64Nano(start_time) AS start, revision,
            duration, step_count, input_tokens + output_tokens AS tokens, cost_usd, tool_errors
        FROM run_rows
        WHERE arrived > now() - INTERVAL 30 DAY AND revision >= {judged: UInt64}
            AND outcome != 'running' AND trace_id NOT IN covered_runs
    ),
    busiest AS (
        SELECT agent_name, -groupArraySorted({window: UInt32})(-start)[-1] AS earliest
        FROM judged
        GROUP BY agent_name
        ORDER BY count() DESC, agent_name
        LIMIT {agents: UInt32}
    )
SELECT trace_id, agent_name, toUInt64(start), duration, step_count, tokens, cost_usd, tool_errors
FROM judged INNER JOIN busiest USING agent_name
WHERE start >= earliest
ORDER BY revision DESC
LIMIT 1 BY trace_id
LIMIT 2 * {window: UInt32} * {agents: UInt32}
