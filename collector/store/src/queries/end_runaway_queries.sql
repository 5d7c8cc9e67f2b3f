-- `SETTINGS name = DEFAULT` passes the reader's constraints, so its limits are held from outside too.
KILL QUERY
WHERE startsWith(user, 'reader') AND (elapsed > {seconds: UInt64} OR memory_usage > {bytes: UInt64})
ASYNC
