-- A run outlives its spans.
SELECT DISTINCT trace_id FROM run_rows WHERE trace_id IN {ids: Array(String)}
UNION ALL
-- Items that are no run's yet wait two days for an agent's.
SELECT DISTINCT trace_id FROM span_rows
WHERE arrived > now() - INTERVAL 2 DAY AND trace_id IN {ids: Array(String)}
UNION ALL
SELECT DISTINCT home FROM log_rows
WHERE arrived > now() - INTERVAL 2 DAY AND home IN {ids: Array(String)}
UNION ALL
-- A crash can leave a trace's content stored and its spans not.
SELECT DISTINCT trace_id FROM content_rows
WHERE arrived > now() - INTERVAL 2 DAY AND trace_id IN {ids: Array(String)}
