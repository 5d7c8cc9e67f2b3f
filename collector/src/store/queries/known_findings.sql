SELECT DISTINCT trace_id, id, severity
FROM run_rows
ARRAY JOIN findings.id AS id, findings.severity AS severity
WHERE trace_id IN {ids: Array(String)}
