SELECT id, time, actor, verified, action, target, status, note, details
FROM audit
WHERE ({actor: String} = '' OR actor = {actor: String})
    AND (toUInt64(toUnixTimestamp64Nano(time)), id) < ({after_time: UInt64}, {after_id: String})
ORDER BY time DESC, id DESC
LIMIT {limit: UInt32}
