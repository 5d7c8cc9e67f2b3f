-- The reader's own rows come too, without their ids, so that its cursor keeps up with the time.
SELECT
    toUInt32(time), author, sequence,
    if(author = {own: UInt64}, [], runs),
    if(author = {own: UInt64}, [], ids)
FROM written_rows
WHERE time >= toDateTime({since: UInt32})
    AND sequence > arrayElement({sequences: Array(UInt64)}, indexOf({authors: Array(UInt64)}, author))
