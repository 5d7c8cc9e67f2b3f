SELECT * FROM alerts
WHERE state IN {states: Array(String)}
    AND has(['', rule], {rule: String})
    AND has(['', agent], {agent: String})
    AND has(['', severity], {severity: String})
    AND has(['', trace_id], {trace_id: String})
    AND (resolved_at IS NULL OR resolved_at >= fromUnixTimestamp64Nano({since: Int64}))
    AND started_at < fromUnixTimestamp64Nano({until: Int64})
ORDER BY state = 'resolved', started_at DESC, id
LIMIT {limit: UInt32}
