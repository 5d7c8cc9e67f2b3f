-- For each trace: its items, its latest revision, and the items that this counts.
SELECT id, sum(stored), max(latest), max(judged)
FROM (
    SELECT trace_id AS id, uniqExact(span_id) AS stored, toUInt64(0) AS latest, toUInt32(0) AS judged
    FROM span_rows WHERE /* days */ AND trace_id IN {ids: Array(String)} GROUP BY trace_id
    UNION ALL
    SELECT home, uniqExact(hash), 0, 0
    FROM log_rows WHERE /* days */ AND home IN {ids: Array(String)} GROUP BY home
    UNION ALL
    SELECT trace_id, 0, max(revision), argMax(items, revision)
    FROM run_rows WHERE /* days */ AND trace_id IN {ids: Array(String)} GROUP BY trace_id
)
GROUP BY id
