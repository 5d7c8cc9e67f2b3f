SELECT
    agent,
    [version, prompt_version, model] AS labels,
    intDiv(toUnixTimestamp64Second(start_time), 3600) AS hour,
    count() AS runs,
    min(start_time) AS first_start
FROM runs
WHERE /* days */
    AND start_time >= fromUnixTimestamp64Nano({since: Int64})
    AND start_time < fromUnixTimestamp64Nano({until: Int64})
    AND outcome != 'running'
    AND ({environment: String} = '' OR environment = {environment: String})
    AND ({imported: Bool} OR source != 'import')
GROUP BY agent, labels, hour
ORDER BY hour DESC, first_start DESC, labels
LIMIT 500000
