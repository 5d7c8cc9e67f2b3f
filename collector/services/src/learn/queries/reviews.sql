SELECT * FROM model_reviews
WHERE startsWith(trace_id, {run: String})
    AND (toUInt64(toUnixTimestamp64Nano(toDateTime64(time, 9))), trace_id) < ({after_time: UInt64}, {after_id: String})
ORDER BY time DESC, trace_id DESC
LIMIT {limit: UInt32}
SETTINGS output_format_json_named_tuples_as_objects = 1
