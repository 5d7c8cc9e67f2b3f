SELECT trace_id, finding_id FROM reviews WHERE trace_id IN {ids: Array(String)} AND verdict = 'false'
