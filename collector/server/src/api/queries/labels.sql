SELECT
    arraySort(topKIf(200)(r.agent, r.agent != '')) AS agent,
    arraySort(topKIf(200)(r.version, r.version != '')) AS version,
    arraySort(topKIf(200)(r.prompt_version, r.prompt_version != '')) AS prompt_version,
    arraySort(topKIf(200)(r.model, r.model != '')) AS model,
    arraySort(topKIf(200)(r.environment, r.environment != '')) AS environment
FROM (SELECT * FROM runs WHERE /* condition */) AS r
