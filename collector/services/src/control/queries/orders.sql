-- An insert shows a little after its time, so each poll overlaps the one before.
SELECT key, toString(toUnixTimestamp(arrived)), body
FROM order_rows FINAL
WHERE toUnixTimestamp(arrived) + 60 >= {since: UInt32}
ORDER BY lasting DESC, time DESC
LIMIT 10000
