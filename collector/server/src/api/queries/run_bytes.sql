-- Roughly what the run takes in memory.
SELECT sum(bytes) FROM (
    SELECT sum(length(text)) AS bytes FROM content_rows WHERE /* days */ AND trace_id IN {ids: Array(String)}
    UNION ALL
    SELECT 1000 * max(toUInt64(step_count)) AS bytes FROM run_rows WHERE trace_id IN {ids: Array(String)}
)
