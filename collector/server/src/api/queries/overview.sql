-- One pass: each run counts towards its period and, in the current one, its point and its agent.
WITH
    toUnixTimestamp64Second(start_time) AS second,
    outcome != 'running' AS ended
SELECT
    key.1 AS scope,
    key.2 AS point,
    key.3 AS name,
    count() AS runs,
    countIf(notEmpty(flags)) AS flagged_runs,
    countIf(outcome = 'error') AS failed_runs,
    countIf(ended AND health < 0.8) AS unhealthy_runs,
    avgOrNullIf(outcome = 'success', outcome IN ('success', 'error')) AS success_rate,
    avgOrNullIf(health >= 0.8, ended) AS healthy_rate,
    quantileOrNullIf(0.5)(duration_ms, ended) AS median_ms,
    quantileOrNullIf(0.95)(duration_ms, ended) AS p95_ms,
    sum(input_tokens + output_tokens) AS tokens,
    sum(r.cost_usd) AS cost_usd,
    countIf(has_unpriced_calls) AS unpriced_runs,
    sum(r.tool_calls) AS tool_calls,
    sum(r.tool_errors) AS tool_errors,
    sum(r.tool_errors) / nullIf(sum(r.tool_calls), 0) AS tool_failure_rate
FROM (SELECT * FROM runs WHERE /* condition */) AS r
ARRAY JOIN if(
    second < {from: Int64},
    [('previous', 0::Int64, '')],
    [
        ('total', 0::Int64, ''),
        ('point', intDiv(second, {step: Int64}) - intDiv({from: Int64}, {step: Int64}), ''),
        ('agent', 0::Int64, agent::String)
    ]
) AS key
WHERE second >= 2 * {from: Int64} - {to: Int64} AND second < {to: Int64}
GROUP BY key
ORDER BY runs DESC, name
LIMIT 100 BY scope
