        <{user}>
            <password_sha256_hex>{hash}</password_sha256_hex>
            <networks><ip>::/0</ip></networks>
            <profile>reader</profile>
            <grants>
                <query>GRANT SELECT ON {database}.*</query>
                <query>GRANT SELECT ON system.parts</query>
                <query>GRANT SELECT ON system.numbers</query>
            </grants>
        </{user}>
