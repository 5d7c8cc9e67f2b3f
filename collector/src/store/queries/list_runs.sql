SELECT
    * EXCEPT (detail, error_message, arrived, judged_at),
    toBool(cost_usd IS NOT NULL AND position(detail, '"code":"unknown_price"') > 0) AS cost_partial
FROM runs
WHERE /* condition */
    AND (toUnixTimestamp64Nano(start_time), trace_id) < ({before_time: Int64}, {before_id: String})
ORDER BY start_time DESC, trace_id DESC
LIMIT {limit: UInt32}
