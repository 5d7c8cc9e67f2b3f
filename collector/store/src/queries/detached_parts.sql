-- ClickHouse detaches a broken part at its start, and we detach one without giving a reason.
SELECT table, path, bytes_on_disk FROM system.detached_parts
WHERE database = currentDatabase()
    AND (startsWith(reason, 'broken') OR ({embedded: Bool} AND reason = ''))
ORDER BY table, path
