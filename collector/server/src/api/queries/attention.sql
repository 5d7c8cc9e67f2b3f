SELECT * EXCEPT (detail, error_message, arrived, judged_at)
FROM runs
WHERE /* condition */
    AND notEmpty(flags)
    AND (
        trace_id NOT IN (SELECT trace_id FROM reviews)
        OR trace_id IN (
            SELECT trace_id FROM findings
            WHERE /* days */ AND trace_id IN (SELECT trace_id FROM reviews)
                AND severity != 'info'
                AND (trace_id, id) NOT IN (SELECT trace_id, finding_id FROM reviews WHERE verdict != 'open')
        )
    )
-- A hijacked run often ends well and takes no risky step, so neither figure would put it first.
ORDER BY has(flags, 'hijack') DESC, if(hasAny(flags, ['risk', 'secret', 'hijack']), ifNull(risk, 0), 0) DESC,
    health, start_time DESC
LIMIT {each: UInt32} BY agent
LIMIT 8
