-- An error in reading a part, for a query or a merge, names its folder.
WITH (SELECT groupArray(last_error_message) FROM system.errors WHERE last_error_time > now() - 30) AS errors
SELECT table, name FROM system.parts
WHERE database = currentDatabase() AND active AND rows > 0
    AND ({all: Bool} OR arrayExists(message -> position(message, path) > 0, errors))
ORDER BY modification_time DESC
