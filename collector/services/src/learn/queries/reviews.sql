SELECT * FROM model_reviews
WHERE startsWith(trace_id, {run: String})
ORDER BY time DESC, trace_id
LIMIT 50
SETTINGS output_format_json_named_tuples_as_objects = 1
