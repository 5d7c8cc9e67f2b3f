INSERT INTO alert_collector_rows (collector, seen_at, joined_at, present, has_receivers, leading, stored_until)
SELECT
    {collector: String},
    now64(9),
    if({joined_at: Int64} = 0, now64(9), fromUnixTimestamp64Nano({joined_at: Int64})),
    {present: Bool},
    {has_receivers: Bool},
    {leading: Bool},
    fromUnixTimestamp64Nano({stored_until: Int64})
