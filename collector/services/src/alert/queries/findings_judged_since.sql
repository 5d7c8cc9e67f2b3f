arrival_day >= toString(toYYYYMMDD(toDateTime(intDiv({arrived_since: Int64}, 1000000000))))
AND trace_id IN (
    SELECT trace_id FROM run_rows
    WHERE revision >= {since: Int64}
        -- A rescan judges old runs anew, and must raise nothing.
        AND arrived >= toDateTime(fromUnixTimestamp64Nano({arrived_since: Int64}))
)
