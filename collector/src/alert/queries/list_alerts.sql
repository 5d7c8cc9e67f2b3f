SELECT * FROM alerts
WHERE state IN {states: Array(String)}
    AND {rule: String} IN ('', rule)
    AND {agent: String} IN ('', agent)
    AND {severity: String} IN ('', severity)
    AND {trace_id: String} IN ('', trace_id)
    AND (resolved_at IS NULL OR resolved_at >= fromUnixTimestamp64Nano({since: Int64}))
    AND started_at < fromUnixTimestamp64Nano({until: Int64})
ORDER BY state = 'resolved', started_at DESC, id
LIMIT {limit: UInt32}
