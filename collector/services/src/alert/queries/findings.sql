-- A page of the findings that rules can pick up.
SELECT
    trace_id, id, time, kind, rule, severity, risk, message, evidence,
    map(/* labels */) AS run
FROM findings
WHERE severity != 'info'
    AND (trace_id, id) > ({after_trace: String}, {after_id: String})
    AND /* condition */
ORDER BY trace_id, id
LIMIT {limit: UInt32}
