SELECT
    * EXCEPT (detail, error_message, arrived, judged_at),
    toBool(cost_usd IS NOT NULL AND has_unpriced_calls) AS cost_partial,
    toInt64(/* key */) AS sort_key,
    toUnixTimestamp64Nano(start_time) AS start_nanos
FROM runs
WHERE /* condition */
    AND (sort_key, start_nanos, trace_id) < ({after_key: Int64}, {after_start: Int64}, {after_id: String})
ORDER BY sort_key DESC, start_nanos DESC, trace_id DESC
LIMIT {limit: UInt32}
