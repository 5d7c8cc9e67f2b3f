-- The latest finished runs of the busiest agents.
WITH recent AS (
    SELECT * EXCEPT (detail, error_message, arrived, judged_at) REPLACE ('' AS title)
    FROM runs
    WHERE outcome != 'running' AND arrived > now() - INTERVAL 30 DAY
)
SELECT *
FROM recent
WHERE trace_id IN (
    SELECT trace_id FROM recent
    WHERE agent IN (SELECT agent FROM recent GROUP BY agent HAVING count() >= {fewest: UInt32} ORDER BY count() DESC LIMIT 100)
    ORDER BY start_time DESC
    LIMIT {window: UInt32} BY agent
)
ORDER BY agent, start_time DESC
