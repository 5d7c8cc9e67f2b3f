-- Findings that people marked false, with none of their like acknowledged.
WITH said AS (
    SELECT trace_id, finding_id, verdict FROM reviews WHERE verdict != 'open' AND time > now() - INTERVAL 30 DAY
)
SELECT toString(rule) AS rule_id, toString(agent) AS agent_name, toString(step_name) AS tool, countIf(verdict = 'false') AS times
FROM (
    SELECT trace_id, id, rule, agent, step_name FROM findings WHERE trace_id IN (SELECT trace_id FROM said)
) AS found
INNER JOIN said ON found.trace_id = said.trace_id AND found.id = said.finding_id
GROUP BY rule_id, agent_name, tool
HAVING times = count()
ORDER BY times DESC
LIMIT 1000
