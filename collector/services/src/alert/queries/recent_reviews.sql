WITH recent AS (
    SELECT * FROM reviews WHERE time > now() - INTERVAL 2 MINUTE ORDER BY time DESC LIMIT 1000
)
SELECT trace_id, finding_id, verdict, note, by, time, run_revision
FROM recent
LEFT JOIN (
    SELECT trace_id, max(revision) AS run_revision FROM run_rows
    WHERE trace_id IN (SELECT trace_id FROM recent)
    GROUP BY trace_id
) AS judged USING trace_id
