SELECT learned, resets, agent, kind, value, earliest, latest, obeyed, arrived
FROM habit_rows
WHERE learned = (SELECT max(learned) FROM habit_rows WHERE resets = {resets: UInt64})
    -- A habit goes with the last run that shows it, also where retention is shorter.
    AND arrived >= greatest(toDateTime({arrived: UInt32}), (SELECT ifNull(minOrNull(arrived), now()) FROM run_rows))
