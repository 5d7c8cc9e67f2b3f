SELECT sumIf(tokens, time > now() - INTERVAL 1 DAY) AS tokens_spent, maxOrNull(time) AS last_call
FROM inspections
WHERE splitByChar(':', toString(kind))[2] = {judge: String}
