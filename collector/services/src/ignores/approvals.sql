-- Holds that people let through as they were, with none refused or changed.
SELECT rule, toString(agent) AS agent_name, tool, countIf(decision = 'allow' AND NOT changed) AS times
FROM (
    SELECT
        agent,
        JSONExtract(hold, 'rules', 'Array(String)') AS rules,
        JSONExtractString(hold, 'tool') AS tool,
        JSONExtractString(hold, 'decision') AS decision,
        JSONExtractBool(hold, 'arguments_changed') AS changed
    FROM hold_rows FINAL
    WHERE decided AND arrived > now() - INTERVAL 30 DAY AND JSONExtractString(hold, 'by') != 'timeout'
)
ARRAY JOIN rules AS rule
GROUP BY rule, agent_name, tool
HAVING times = count()
ORDER BY times DESC
LIMIT 1000
