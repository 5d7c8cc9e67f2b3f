SELECT /* label */ AS value, count() AS runs, min(start_time) AS first_seen, max(start_time) AS last_seen
FROM runs
WHERE /* selected */
GROUP BY value
ORDER BY first_seen DESC, value DESC
LIMIT {limit: UInt32}
