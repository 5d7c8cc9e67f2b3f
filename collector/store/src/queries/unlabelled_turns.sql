-- The other turns of the subject's conversations, those that only the gate knows included. A
-- conversation that somebody else is named in keeps them, as does another agent's of the same id.
WITH
    own AS (
        SELECT conversation_id, toString(arrayJoin([agent, service])) AS name FROM run_rows
        WHERE {column: Identifier} = {value: String} AND conversation_id != ''
    ),
    shared AS (
        SELECT conversation_id FROM run_rows
        WHERE {column: Identifier} NOT IN ('', {value: String})
            AND conversation_id GLOBAL IN (SELECT conversation_id FROM own)
    )
SELECT DISTINCT trace_id
FROM (
    SELECT trace_id, conversation_id, toString(service) AS name FROM run_rows
    UNION ALL SELECT trace_id, conversation_id, toString(agent) FROM decision_rows
    UNION ALL SELECT trace_id, conversation_id, toString(agent) FROM hold_rows
)
WHERE (conversation_id, name) GLOBAL IN own AND conversation_id GLOBAL NOT IN shared
