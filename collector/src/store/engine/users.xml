<!-- Written by Spanwarden at each start. -->
<clickhouse>
    <profiles>
        <default/>
        <reader>
            <!-- Grafana sets limits on its queries, which readonly=1 would refuse. -->
            <readonly>2</readonly>
        </reader>
    </profiles>
    <users>
        <!-- The engine logs itself in as this user, which can read nothing. -->
        <default>
            <password/>
            <networks><ip>127.0.0.1</ip><ip>::1</ip></networks>
            <profile>default</profile>
            <grants>
                <query>GRANT SYSTEM LISTEN, CREATE TEMPORARY TABLE ON *.*</query>
                <query>GRANT SELECT ON system.numbers</query>
            </grants>
        </default>
        <writer>
            <password_sha256_hex>{writer_hash}</password_sha256_hex>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>default</profile>
        </writer>
        <reader>
            <password_sha256_hex>{reader_hash}</password_sha256_hex>
            <networks><ip>::/0</ip></networks>
            <profile>reader</profile>
            <grants>
                <query>GRANT SELECT ON spanwarden.*</query>
                <query>GRANT SELECT ON system.parts</query>
                <query>GRANT SELECT ON system.numbers</query>
            </grants>
        </reader>
    </users>
</clickhouse>
