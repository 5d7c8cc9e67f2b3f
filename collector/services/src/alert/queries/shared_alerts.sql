SELECT * FROM alerts
WHERE state != 'resolved' AND kind IN ('threshold', 'drift', 'sql')
ORDER BY started_at, id
