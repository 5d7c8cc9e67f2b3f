-- Asked about every trace that is not an agent's, so it looks at recent runs only.
SELECT DISTINCT trace_id FROM run_rows
WHERE arrived > now() - INTERVAL 2 DAY AND trace_id IN {ids: Array(String)}
