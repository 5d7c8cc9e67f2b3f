WITH
    indexOf(['info', 'warning', 'high', 'critical'], severity) AS gravity,
    toUInt8(if(
        {by_severity: Bool},
        multiIf(state = 'firing', 20, state = 'pending', 10, 0) + gravity,
        state != 'resolved'
    )) AS urgency,
    toUnixTimestamp64Nano(started_at) AS start_nanos
SELECT * FROM alerts
WHERE state IN {states: Array(String)}
    AND has(['', rule], {rule: String})
    AND has(['', agent], {agent: String})
    AND has(['', severity], {severity: String})
    AND has(['', trace_id], {trace_id: String})
    AND (resolved_at IS NULL OR resolved_at >= fromUnixTimestamp64Nano({since: Int64}))
    AND started_at < fromUnixTimestamp64Nano({until: Int64})
    AND /* condition */
    AND (urgency, start_nanos, id) < ({after_rank: UInt8}, {after_start: Int64}, {after_id: String})
ORDER BY urgency DESC, start_nanos DESC, id DESC
LIMIT {limit: UInt32}
