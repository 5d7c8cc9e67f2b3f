SELECT DISTINCT trace_id FROM span_rows WHERE trace_id IN {ids: Array(String)}
UNION ALL
SELECT DISTINCT home FROM log_rows WHERE home IN {ids: Array(String)}
UNION ALL
-- A crash can leave a trace's content stored and its spans not.
SELECT DISTINCT trace_id FROM content_rows WHERE trace_id IN {ids: Array(String)}
UNION ALL
-- A run outlives its spans.
SELECT DISTINCT trace_id FROM run_rows WHERE trace_id IN {ids: Array(String)}
