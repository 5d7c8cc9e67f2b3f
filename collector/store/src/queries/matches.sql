-- The texts that hold what is searched for. Messages are stored as JSON, so a quick search for the
-- needle's longest plain part comes first, and then the exact one, without the JSON's own words.
SELECT trace_id, rank, replaceRegexpAll(text, {envelope: String}, char(31)) AS shown
FROM (
    SELECT trace_id, 0 AS rank, arrayJoin(arrayConcat([title, error_message], steps.error_message, findings.message)) AS text
    FROM run_rows WHERE /* among: trace_id */
    UNION ALL
    SELECT trace_id, 1 AS rank, text FROM content_rows WHERE /* among: trace_id */
    UNION ALL
    -- Short texts never leave their span or log record.
    SELECT trace_id, 2 AS rank, arrayJoin(arrayPushBack(attributes.values, status_message)) AS text
    FROM span_rows WHERE step_kind != '' AND /* among: trace_id */
    UNION ALL
    SELECT home AS trace_id, 2 AS rank, arrayJoin(arrayPushBack(attributes.values, body)) AS text
    FROM log_rows WHERE home != '' AND /* among: home */
)
WHERE positionCaseInsensitive(text, {plain: String}) > 0 AND match(text, {needle: String}) AND match(shown, {needle: String})
