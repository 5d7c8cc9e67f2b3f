SELECT agent, count() AS runs
FROM runs
WHERE outcome != 'running'
GROUP BY agent
ORDER BY runs DESC, agent
LIMIT 500
