-- The latest hours that have errors, oldest first.
SELECT *
FROM (
    SELECT toStartOfHour(time) AS hour, count() AS errors, countIf(pattern_id != '') AS explained
    FROM errors
    WHERE /* condition */
    GROUP BY hour
    ORDER BY hour DESC
    LIMIT 720
)
ORDER BY hour
