WITH (
    SELECT (groupArray(conversation_id), groupArray(place)) FROM (
        SELECT conversation_id, toUnixTimestamp64Nano(max(start_time)) AS place FROM runs
        WHERE /* condition */ AND conversation_id != ''
        GROUP BY conversation_id
        HAVING (place, conversation_id) < ({after_place: UInt64}, {after_id: String})
        ORDER BY place DESC, conversation_id DESC
        LIMIT {limit: UInt32}
    )
) AS page, page.1 AS latest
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
    max(start_time) AS last_time,
    page.2[indexOf(latest, conversation_id)] AS place
FROM runs AS r
WHERE /* days */ AND conversation_id IN (SELECT arrayJoin(latest))
GROUP BY conversation_id
