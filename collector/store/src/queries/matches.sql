-- The texts that hold what is searched for. Messages are stored as JSON, so a quick search for the
-- needle's plain parts comes first, and then the exact one, without the JSON's own words.
SELECT trace_id, rank, replaceRegexpAll(replaceRegexpAll(said, {offered: String}, '\\1'), {envelope: String}, char(31)) AS shown
FROM (
    SELECT trace_id, 0 AS rank, arrayJoin(arrayConcat([title, error_message], steps.error_message, steps.error_type, findings.message)) AS said
    FROM run_rows WHERE /* among */
    /* sources */
)
WHERE positionCaseInsensitive(said, {plain: String}) > 0 AND match(said, {needle: String}) AND match(shown, {needle: String})
