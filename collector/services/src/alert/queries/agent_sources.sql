-- An agent is live if any of its runs is.
SELECT agent, multiIf(max(source = 'live'), 'live', max(source = 'demo'), 'demo', 'import') AS origin
FROM runs
WHERE agent IN {agents: Array(String)}
GROUP BY agent
