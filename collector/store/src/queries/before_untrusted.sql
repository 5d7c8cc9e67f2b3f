SELECT
    formatQuerySingleLine(?),
    toUInt64(getSetting('readonly')),
    toUInt64(ceil(getSetting('max_execution_time'))),
    toUInt64(getSetting('max_memory_usage'))
