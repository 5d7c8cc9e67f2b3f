-- A sample of the last day's runs that takes from each agent in turn.
SELECT trace_id
FROM runs
WHERE outcome != 'running' AND tool_calls > 0 AND title != '' AND arrived > now() - INTERVAL 1 DAY
    AND arrival_day >= toString(toYYYYMMDD(yesterday()))
    AND trace_id NOT IN (SELECT subject FROM inspections WHERE kind = 'run')
ORDER BY row_number() OVER (PARTITION BY agent ORDER BY xxHash64(trace_id)), xxHash64(trace_id)
LIMIT {limit: UInt32}
