/* days */
AND agent = {agent: String}
AND outcome != 'running'
AND ({environment: String} = '' OR environment = {environment: String})
AND ({imported: Bool} OR source != 'import')
AND (empty({version: Array(String)}) OR has({version: Array(String)}, version))
AND (empty({prompt_version: Array(String)}) OR has({prompt_version: Array(String)}, prompt_version))
AND (empty({model: Array(String)}) OR has({model: Array(String)}, model))
AND toUnixTimestamp64Nano(start_time) >= {since: Int64}
AND start_time < fromUnixTimestamp64Nano({until: Int64})
AND intDiv(toUnixTimestamp64Nano(start_time) - {since: Int64}, 1000000000) % 86400 < {daily: UInt64}
