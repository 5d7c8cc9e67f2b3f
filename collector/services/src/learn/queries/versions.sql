SELECT agent, version, count() AS errors, uniqExact(trace_id) AS runs, min(time) AS first_seen, max(time) AS last_seen
FROM errors
WHERE /* condition */
GROUP BY agent, version
ORDER BY last_seen DESC, agent, version
LIMIT 100
