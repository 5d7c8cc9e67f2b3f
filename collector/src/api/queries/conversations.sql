WITH (
    SELECT groupArray(conversation_id) FROM (
        SELECT conversation_id FROM runs
        WHERE /* condition */ AND conversation_id != ''
        GROUP BY conversation_id
        ORDER BY max(start_time) DESC
        LIMIT {limit: UInt32}
    )
) AS latest
SELECT
    conversation_id,
    argMin(r.title, start_time) AS title,
    argMin(r.agent, start_time) AS agent,
    argMin(r.user, start_time) AS user,
    argMin(r.source, start_time) AS source,
    count() AS runs,
    sum(input_tokens + output_tokens) AS tokens,
    sum(r.cost_usd) AS cost_usd,
    toBool(count(r.cost_usd) > 0 AND countIf(has_unpriced_calls) > 0) AS cost_partial,
    max(r.risk) AS risk,
    min(r.health) AS health,
    arraySort(groupUniqArrayArray(r.flags)) AS flags,
    max(start_time) AS last_time
FROM runs AS r
WHERE /* days */ AND conversation_id IN (SELECT arrayJoin(latest))
GROUP BY conversation_id
ORDER BY last_time DESC
