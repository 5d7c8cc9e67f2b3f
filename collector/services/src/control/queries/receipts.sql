SELECT trace_id, subject, time, until, taken
FROM receipt_rows
WHERE {column: Identifier} IN {values: Array(String)}
ORDER BY taken DESC, time DESC
LIMIT 1 BY subject, trace_id
LIMIT 10000
