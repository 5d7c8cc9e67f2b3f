SELECT hold_id, '', hold
FROM hold_rows FINAL
WHERE hold_id IN {ids: Array(String)}
