SELECT /* columns */
FROM run_rows FINAL
WHERE trace_id IN {ids: Array(String)} AND trace_id NOT IN covered_runs
