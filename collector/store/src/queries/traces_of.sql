SELECT trace_id FROM run_rows WHERE {column: Identifier} = {value: String}
UNION DISTINCT
SELECT trace_id FROM span_rows WHERE /* labelled */
UNION DISTINCT
SELECT if(home = '', trace_id, home) FROM log_rows WHERE /* labelled */
UNION DISTINCT
-- The runs built from logs that these runs hide, which would otherwise appear in their place.
SELECT trace_id FROM run_covers
WHERE covered_by GLOBAL IN (SELECT trace_id FROM run_rows WHERE {column: Identifier} = {value: String})
