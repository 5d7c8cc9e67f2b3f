-- The errors of the runs that were judged since a time, in the shape of the `errors` view. Without
-- FINAL, `arrived` skips all but the newest parts.
SELECT e.*, p.pattern_id AS pattern_id
FROM (
    SELECT
        trace_id, agent, source, addMicroseconds(start_time, e_offset) AS time,
        runs_code, tool, provider, error_type, status, template, message,
        leftPad(lower(hex(e_bucket)), 16, '0') AS bucket, arrived, _partition_id AS arrival_day
    FROM run_rows
    ARRAY JOIN
        errors.bucket AS e_bucket, errors.offset AS e_offset, errors.runs_code AS runs_code, errors.tool AS tool,
        errors.provider AS provider, errors.error_type AS error_type, errors.status AS status,
        errors.template AS template, errors.message AS message
    WHERE revision >= {judged_since: UInt64} AND arrived >= toDateTime({arrived_since: UInt32})
) AS e
LEFT JOIN (
    SELECT bucket, pattern_id FROM bucket_rows FINAL WHERE pattern_id IN (SELECT id FROM pattern_definitions)
) AS p ON e.bucket = p.bucket
