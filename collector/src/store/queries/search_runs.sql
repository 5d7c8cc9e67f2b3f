positionCaseInsensitiveUTF8(title, {q: String}) > 0
OR startsWith(trace_id, {q: String})
OR has([agent, user, tenant, conversation_id], {q: String})
OR trace_id IN (
    SELECT arrayJoin([found.id, joined.covered_by])
    FROM (
        SELECT DISTINCT trace_id AS id FROM content_rows WHERE positionCaseInsensitiveUTF8(text, {q: String}) > 0
        UNION ALL
        -- Short texts never leave their span or log record.
        SELECT DISTINCT trace_id FROM span_rows
        WHERE step_kind != '' AND arrayExists(it -> positionCaseInsensitiveUTF8(it, {q: String}) > 0, attributes.values)
        UNION ALL
        SELECT DISTINCT home FROM log_rows
        WHERE home != '' AND arrayExists(it -> positionCaseInsensitiveUTF8(it, {q: String}) > 0, arrayPushBack(attributes.values, body))
    ) AS found
    LEFT JOIN run_covers AS joined ON found.id = joined.trace_id
)
