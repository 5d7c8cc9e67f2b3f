-- The tables that identify a subject come last, so that an erasure cut short can be run again.
SELECT table
FROM system.columns
WHERE database = currentDatabase() AND name = 'trace_id' AND endsWith(table, '_rows')
ORDER BY table = 'run_rows', table IN ('span_rows', 'log_rows'), table
