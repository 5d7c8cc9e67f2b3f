SELECT trace_id FROM decision_rows WHERE conversation_id = {conversation: String}
UNION DISTINCT
SELECT trace_id FROM hold_rows WHERE conversation_id = {conversation: String}
