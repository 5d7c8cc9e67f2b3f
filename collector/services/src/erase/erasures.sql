SELECT toUnixTimestamp64Micro(time) AS micros, author, run_ids
FROM erasure_rows
WHERE time > fromUnixTimestamp64Micro({after: Int64})
ORDER BY time
