-- The latest finished runs of the busiest agents, by agent and then newest first.
WITH
    chosen AS (SELECT trace_id, agent, start_time FROM runs WHERE outcome != 'running' AND /* condition */),
    sampled AS (
        SELECT trace_id FROM chosen
        WHERE agent IN (SELECT agent FROM chosen GROUP BY agent ORDER BY count() DESC, agent LIMIT {agents: UInt32})
        ORDER BY start_time DESC, trace_id
        LIMIT {runs: UInt32} BY agent
    )
SELECT
    trace_id, agent, title, start_time, outcome, health, cost_usd, tokens, duration_ms, tool_calls,
    path_id, tools, repeats, verdicts AS findings, failures AS errors, weak_parts
FROM (SELECT * FROM run_paths WHERE trace_id IN sampled) AS paths
INNER JOIN (
    SELECT
        trace_id, title,
        -- Attacks first, so that the cut never hides one.
        arraySlice(arraySort(
            it -> (it.1 NOT IN ('injection', 'hijack'), it.3 = 'info'),
            arrayDistinct(arrayZip(findings.kind, findings.rule, findings.severity, findings.step_name))
        ), 1, 50)::Array(Tuple(kind String, rule String, severity String, step_name String)) AS verdicts,
        arrayMap(part -> part.1, arrayFilter(
            part -> part.2 < 0.8, JSONExtract(detail, 'health_parts', 'Array(Tuple(name String, score Float64))')
        )) AS weak_parts
    FROM run_rows FINAL
    WHERE trace_id IN sampled
) AS judged USING trace_id
LEFT JOIN (
    SELECT
        trace_id,
        arraySlice(arraySort(groupUniqArray((tool, pattern_id, pattern_name, nullIf(category, '')))), 1, 50)
            ::Array(Tuple(tool String, pattern_id String, pattern_name String, category Nullable(String))) AS failures
    FROM errors
    WHERE trace_id IN sampled
    GROUP BY trace_id
) AS failed USING trace_id
ORDER BY agent, start_time DESC, trace_id
SETTINGS output_format_json_named_tuples_as_objects = 1
