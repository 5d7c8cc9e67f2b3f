-- How many of each pattern's errors, by template, are in the runs that are about to be erased.
SELECT pattern_id, template, countIf(trace_id IN {ids: Array(String)}) AS erased, count() AS total
FROM errors
WHERE pattern_id != ''
GROUP BY pattern_id, template
