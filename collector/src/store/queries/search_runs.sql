positionCaseInsensitiveUTF8(title, {q: String}) > 0
OR startsWith(trace_id, {q: String})
OR {q: String} IN (agent, user, tenant, conversation_id)
OR trace_id IN (SELECT trace_id FROM content_rows WHERE positionCaseInsensitiveUTF8(text, {q: String}) > 0)
-- Short texts never leave their span or log record.
OR trace_id IN (
    SELECT trace_id FROM span_rows
    WHERE step_kind != '' AND arrayExists(it -> positionCaseInsensitiveUTF8(it, {q: String}) > 0, attributes.values)
)
OR trace_id IN (
    SELECT home FROM log_rows
    WHERE home != '' AND arrayExists(it -> positionCaseInsensitiveUTF8(it, {q: String}) > 0, arrayPushBack(attributes.values, body))
)
