-- The live collectors, in their order of succession.
SELECT collector, joined_at, leading, stored_until,
    -- By then every collector that joined at the same moment can be seen.
    toBool(joined_at < now64(9) - INTERVAL 2 SECOND) AS settled
FROM alert_collector_rows FINAL
WHERE present AND seen_at > now64(9) - toIntervalSecond({lease: UInt32})
ORDER BY has_receivers DESC, joined_at, collector
