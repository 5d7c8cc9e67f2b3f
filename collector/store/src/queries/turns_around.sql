-- Each conversation's turns on either side of its time, without their memories. The events of the
-- whole session come whatever their time.
WITH transform(conversation, {conversations: Array(String)}, {times: Array(UInt64)}, toUInt64(0)) AS time
SELECT /* columns */
FROM turn_rows FINAL
WHERE conversation IN {conversations: Array(String)}
ORDER BY conversation, if(start_time < time, time - start_time, start_time - time)
LIMIT {limit: UInt32} BY conversation, extent = 3, start_time < time
