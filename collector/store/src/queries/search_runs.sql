startsWith(trace_id, {q: String})
OR has([toString(agent), user, tenant, conversation_id], {q: String})
OR trace_id IN (
    SELECT arrayJoin([found.id, joined.covered_by])
    FROM (SELECT DISTINCT trace_id AS id FROM (/* matches */)) AS found
    LEFT JOIN run_covers AS joined ON found.id = joined.trace_id
)
