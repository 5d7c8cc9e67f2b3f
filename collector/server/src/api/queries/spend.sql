-- Priced model calls: over all, by group, and each of those by model. The largest come first.
WITH chosen AS (
    SELECT trace_id, agent, user, tenant, cache_write_tokens / greatest(input_tokens, 1) AS written
    FROM runs WHERE /* condition */
)
SELECT
    toBool(grouping(owner)) AS is_total, toBool(grouping(called)) AS all_models, owner, called.1 AS vendor, called.2 AS priced,
    uniqExactIf(id, usd IS NOT NULL) AS run_count, count(usd) AS calls, countIf(usd IS NULL) AS unpriced,
    sumIf(input, usd IS NOT NULL) AS input_sum, sumIf(cached, usd IS NOT NULL) AS cached_sum,
    toUInt64(sumIf(input * written, usd IS NOT NULL)) AS written_sum, sumIf(output, usd IS NOT NULL) AS output_sum,
    ifNull(sum(usd), 0) AS cost
FROM (
    SELECT
        calls.trace_id AS id, toString(/* group */) AS owner, (toString(calls.provider), toString(calls.model)) AS called,
        calls.input_tokens AS input, calls.cached_input_tokens AS cached, calls.output_tokens AS output,
        calls.cost_usd AS usd, chosen.written AS written
    FROM (
        SELECT trace_id, provider, model, input_tokens, cached_input_tokens, output_tokens, cost_usd
        FROM step_arrays
        ARRAY JOIN provider, model, input_tokens, cached_input_tokens, output_tokens, cost_usd
        WHERE /* days */ AND trace_id IN (SELECT trace_id FROM chosen) AND (input_tokens + output_tokens > 0 OR cost_usd > 0)
    ) AS calls
    INNER JOIN chosen ON calls.trace_id = chosen.trace_id
)
GROUP BY GROUPING SETS ((), (called), (owner), (owner, called))
ORDER BY is_total DESC, cost DESC
LIMIT 50000
