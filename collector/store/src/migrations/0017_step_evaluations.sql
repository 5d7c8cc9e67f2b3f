-- One evaluation of each name on each run, chosen as `Evaluation::latest` does.
CREATE OR REPLACE VIEW evaluations AS
SELECT
    trace_id, agent, service, version, prompt_version, environment, user, tenant, conversation_id, source, model,
    start_time AS run_start_time,
    arrival_day,
    JSONExtractString(given, 'name') AS name,
    JSONExtract(given, 'score', 'Nullable(Float64)') AS score,
    JSONExtractString(given, 'label') AS label,
    JSONExtractString(given, 'explanation') AS explanation,
    -- Format 1 kept this only as the reason for a run's health.
    toBool(if(JSONHas(given, 'failed'), JSONExtractBool(given, 'failed'), position(detail, concat('The evaluation `', name, '` failed')) > 0)) AS failed,
    if(JSONHas(given, 'labelled_by'), JSONExtractString(given, 'labelled_by'), 'program') AS labelled_by,
    JSONExtractString(given, 'by') AS by,
    JSONExtractString(given, 'step_id') AS step_id,
    parseDateTime64BestEffortOrZero(JSONExtractString(given, 'time'), 9, 'UTC') AS time
FROM (
    SELECT
        *,
        arrayReverse(JSONExtractArrayRaw(detail, 'evaluations')) AS newest_first,
        arrayFilter(
            (it, number) -> number = 1,
            newest_first,
            arrayEnumerateUniq(arrayMap(it -> (JSONExtractString(it, 'name'), JSONExtractString(it, 'step_id')), newest_first))
        ) AS standing,
        arraySort((it, place) -> (NOT JSONExtractBool(it, 'failed'), place), standing, arrayEnumerate(standing)) AS failed_first
    FROM runs
    WHERE position(detail, '"evaluations":[{') > 0
)
ARRAY JOIN arrayFilter(
    (it, number) -> number = 1,
    failed_first,
    arrayEnumerateUniq(arrayMap(it -> JSONExtractString(it, 'name'), failed_first))
) AS given;
