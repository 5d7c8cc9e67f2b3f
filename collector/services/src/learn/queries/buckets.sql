-- Every bucket, with the pattern that it was last given to.
SELECT
    bucket AS id,
    any(tool) AS any_tool, any(provider) AS any_provider, any(error_type) AS any_error_type,
    any(status) AS any_status, any(template) AS any_template, max(runs_code) AS any_runs_code,
    argMin(message, (time, trace_id)) AS example,
    any(pattern_id) AS assigned_to,
    count() AS error_count,
    uniqExact(trace_id) AS run_count,
    uniqExactIf(trace_id, source != 'import') AS live_run_count,
    argMax(source != 'import', (arrived, source != 'import'))::Bool AS latest_is_live,
    argMax(agent, (source != 'import', time)) AS latest_agent,
    arrayDistinct(arrayConcat(groupUniqArray(4)(trace_id), groupUniqArrayIf(4)(trace_id, source != 'import'))) AS witnesses,
    toUInt32(min(arrival_day)) AS first_day,
    min(time) AS first_seen,
    max(time) AS last_seen,
    -- An agent's clock may run ahead, but no error happens after it arrives.
    maxIfOrNull(least(time, toDateTime64(arrived + 1, 9, 'UTC')), source != 'import') AS last_live
FROM /* errors */
WHERE /* condition */
GROUP BY bucket
ORDER BY run_count DESC, error_count DESC, id
LIMIT {limit: UInt32}
