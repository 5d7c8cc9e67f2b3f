-- By pattern. The row with an empty id is for the errors that none explains.
SELECT
    pattern_id,
    count() AS errors,
    uniqExact(trace_id) AS runs,
    uniqExactIf(trace_id, run_outcome = 'error') AS failed_runs,
    min(time) AS first_seen,
    max(time) AS last_seen,
    arraySort(groupUniqArray(100)(agent)) AS agents,
    arraySort(groupUniqArrayIf(100)(version, version != '')) AS versions,
    argMax(message, (time, trace_id)) AS example
FROM errors
WHERE /* condition */
GROUP BY pattern_id
