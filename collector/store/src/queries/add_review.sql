INSERT INTO review_rows (trace_id, finding_id, verdict, note, by, time)
SELECT {trace_id: String}, {finding_id: String}, {verdict: String}, {note: String}, {by: String}, fromUnixTimestamp64Nano({time: Int64})
