trace_id IN (
    SELECT trace_id FROM runs
    WHERE judged_at >= fromUnixTimestamp64Nano({since: Int64})
        -- A rescan judges old runs anew, and must raise nothing.
        AND arrived >= toDateTime(fromUnixTimestamp64Nano({arrived_since: Int64}))
)
