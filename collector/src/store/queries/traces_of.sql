SELECT trace_id FROM run_rows WHERE {column: Identifier} = {value: String}
UNION DISTINCT
SELECT trace_id FROM span_rows WHERE /* labelled */
UNION DISTINCT
SELECT if(home = '', trace_id, home) FROM log_rows WHERE /* labelled */
UNION DISTINCT
-- The runs built from logs that these runs hide, which would otherwise appear in their place.
SELECT logged.trace_id
FROM (SELECT trace_id, conversation_id, start_time, duration FROM run_rows WHERE derived AND conversation_id != '') AS logged
INNER JOIN (
    SELECT conversation_id, start_time, duration FROM run_rows WHERE {column: Identifier} = {value: String}
) AS traced ON logged.conversation_id = traced.conversation_id
WHERE logged.start_time <= addNanoseconds(traced.start_time, traced.duration)
    AND traced.start_time <= addNanoseconds(logged.start_time, logged.duration)
