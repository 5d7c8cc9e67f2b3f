-- A week's runs that a judge applies to, those with the people's scores first.
WITH scored AS (
    SELECT trace_id AS id, max(failed) AS people_failed, 1 AS is_scored
    FROM evaluations
    WHERE labelled_by != 'model' AND if({against: String} = '', labelled_by = 'person', name = {against: String})
    GROUP BY id
)
SELECT trace_id, toBool(is_scored), toBool(people_failed),
    -- A new installation has fewer than seven days.
    count() OVER () / greatest(1, (toUnixTimestamp(now()) - toUnixTimestamp(min(start_time) OVER ())) / 86400) AS a_day
FROM (
    SELECT trace_id, start_time FROM runs
    WHERE /* condition */ AND outcome != 'running' AND title != '' AND start_time > now() - INTERVAL 7 DAY
) AS chosen
LEFT JOIN scored ON chosen.trace_id = scored.id
ORDER BY is_scored DESC, xxHash64(trace_id)
LIMIT {limit: UInt32}
