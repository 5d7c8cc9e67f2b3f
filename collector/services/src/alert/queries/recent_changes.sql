-- Changes with each new revision. The latest time would not, where collectors' clocks differ.
SELECT sum(DISTINCT cityHash64(id, updated_at))
FROM (
    SELECT id, updated_at FROM alert_rows WHERE arrived > now() - INTERVAL 2 MINUTE
    UNION ALL
    SELECT id, updated_at FROM silence_rows WHERE updated_at > now() - INTERVAL 2 MINUTE
)
