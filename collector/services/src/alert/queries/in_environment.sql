labels['environment'] = {environment: String}
-- An alert that names no environment is about all those in which its agent has run lately.
OR (
    labels['environment'] = '' AND kind != 'finding'
    AND NOT has({rules_elsewhere: Array(String)}, rule)
    AND (agent = '' OR agent IN (
        SELECT DISTINCT agent FROM run_rows
        WHERE arrived > now() - INTERVAL 2 DAY AND environment = {environment: String}
    ))
)
