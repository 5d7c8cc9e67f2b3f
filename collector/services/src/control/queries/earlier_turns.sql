-- What the latest turn that the gate was not asked in left to each conversation.
SELECT conversation, memory
FROM turn_rows FINAL
WHERE conversation IN {conversations: Array(String)}
    AND trace_id NOT IN {known: Array(String)}
    AND remembered != 0
ORDER BY start_time DESC
LIMIT 1 BY conversation
