SELECT
    trace_id, cityHash64(trace_id) AS id_hash, toUnixTimestamp64Nano(start_time) AS start_nanos,
    toBool(outcome = 'error') AS failed, duration, step_count, input_tokens, output_tokens,
    cached_input_tokens, cost_usd, health, JSONExtractRaw(detail, 'evaluations') AS evaluations, flags,
    arraySlice(
        arrayZip(steps.kind, steps.name, steps.error, steps.duration, steps.result_bytes, steps.shape), 1, 1000
    ) AS first_steps
FROM run_rows FINAL
WHERE /* partitions and */ trace_id IN (
    SELECT trace_id FROM runs
    WHERE /* selected */
    ORDER BY /* order */
    LIMIT {limit: UInt32}
)
ORDER BY trace_id
