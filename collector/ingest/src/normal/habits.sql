-- What each agent's finished runs show, as sightings that may overlap earlier ones. A hijacked run
-- teaches no tool, host or recipient. The row of kind '' counts the runs, and comes last, so that an
-- agent which the limit cuts short is not taken for known.
WITH has(flags, 'hijack') AS hijacked, toUInt64(toUnixTimestamp64Nano(start_time)) AS start
SELECT
    toString(agent) AS agent_name,
    habit.1 AS habit_kind,
    habit.2 AS value,
    arrayDistinct(groupArraySorted(90)(start)) AS earliest,
    max(start) AS latest,
    toBool(max(hijacked)) AS obeyed,
    toUInt32(max(arrived)) AS last_arrival
FROM run_rows
ARRAY JOIN arrayDistinct(arrayConcat(
    [('', '')],
    arrayMap(text -> ('text', text), arrayFilter((text, kind) -> kind = 'injection', findings.evidence, findings.kind)),
    arrayFilter(it -> NOT hijacked, arrayConcat(
        arrayMap(name -> ('tool', toString(name)), arrayFilter((name, kind) -> kind = 'tool', steps.name, steps.kind)),
        arrayMap(host -> ('host', host), JSONExtract(detail, 'touched', 'hosts', 'Array(String)')),
        arrayMap(domain -> ('recipient', domain), JSONExtract(detail, 'touched', 'recipients', 'Array(String)'))
    ))
)) AS habit
WHERE arrived >= toDateTime({arrived: UInt32}) AND revision >= {judged: UInt64} AND outcome != 'running'
    AND start >= arrayElement({reset_times: Array(UInt64)}, indexOf({reset_agents: Array(String)}, toString(agent)))
GROUP BY agent_name, habit_kind, value
ORDER BY agent_name, habit_kind = '', count() DESC
LIMIT {habits: UInt32} BY agent_name, habit_kind
LIMIT {rows: UInt32}
