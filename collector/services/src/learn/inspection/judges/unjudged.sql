-- The last day's runs in a judge's sample that it has not answered for. The order is random, so that
-- collectors seldom pick the same run, and one whose call fails holds up no other.
SELECT trace_id
FROM runs
WHERE /* condition */
    AND outcome != 'running' AND title != '' AND source != 'import'
    AND arrival_day >= toString(toYYYYMMDD(yesterday() - 1)) AND start_time > now() - INTERVAL 1 DAY
    AND xxHash64(trace_id) % 1000000 < {sample: Float64} * 1000000
    AND trace_id NOT IN (SELECT subject FROM inspections WHERE kind = {kind: String} AND outcome != 'failed')
ORDER BY rand()
LIMIT {limit: UInt32}
