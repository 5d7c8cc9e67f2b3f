SELECT hold_id, id, ruling
FROM ruling_rows
WHERE hold_id IN {ids: Array(String)}
ORDER BY time, id
LIMIT 100 BY hold_id
