-- Measures over the window that ends at each of several points in time, a step apart.
WITH
    toUnixTimestamp64Nano(end_time) - {first: Int64} AS after_first,
    -- A run counts at the points in [its end, its end + window).
    intDiv(greatest(after_first, 0) + {step: Int64} - 1, {step: Int64}) AS from_point,
    least(intDiv(after_first + {window: Int64} + {step: Int64} - 1, {step: Int64}), {points: Int64}) AS to_point
SELECT
    arrayJoin(range(from_point, greatest(from_point, to_point))) AS point,
    [/* labels */] AS labels,
    count() AS run_count,
    [/* measures */] AS measured
FROM runs
WHERE outcome != 'running'
    AND after_first > -{window: Int64}
    AND after_first <= ({points: Int64} - 1) * {step: Int64}
    AND /* days */
    AND /* condition */
GROUP BY point, labels
ORDER BY point, run_count DESC, labels
LIMIT {limit: UInt32}
