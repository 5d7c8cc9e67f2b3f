<!-- Written by Spanwarden at each start. -->
<clickhouse>
    <profiles>
        <!-- Every profile starts from this one. -->
        <default>
            <!-- Compiling takes a tenth of a second for each new expression, which few of our queries win back. -->
            <compile_expressions>0</compile_expressions>
            <compile_aggregate_expressions>0</compile_aggregate_expressions>
            <compile_sort_description>0</compile_sort_description>
        </default>
        <engine>
            <!-- The engine holds that one session itself, which shuts out every client. -->
            <max_sessions_for_user>1</max_sessions_for_user>
        </engine>
        <reader>
            <!-- Grafana sets limits on its queries, which readonly=1 would refuse. -->
            <readonly>2</readonly>
            <max_execution_time>60</max_execution_time>
            <max_memory_usage>{query_memory}</max_memory_usage>
            <max_memory_usage_for_user>{reader_memory}</max_memory_usage_for_user>
            <max_temporary_data_on_disk_size_for_user>{reader_memory}</max_temporary_data_on_disk_size_for_user>
            <cancel_http_readonly_queries_on_client_close>1</cancel_http_readonly_queries_on_client_close>
            <constraints>
                <!-- 0 would mean no limit. -->
                <max_execution_time><min>1</min><max>{longest_query}</max></max_execution_time>
                <max_memory_usage><min>1</min><max>{query_memory}</max></max_memory_usage>
                <max_memory_usage_for_user><const/></max_memory_usage_for_user>
                <max_temporary_data_on_disk_size_for_user><const/></max_temporary_data_on_disk_size_for_user>
                <!-- These name a file to read or write, or a host to ask. -->
                <format_schema><const/></format_schema>
                <format_schema_source><const/></format_schema_source>
                <format_template_resultset><const/></format_template_resultset>
                <format_template_row><const/></format_template_row>
                <output_format_schema><const/></output_format_schema>
                <input_format_record_errors_file_path><const/></input_format_record_errors_file_path>
                <format_avro_schema_registry_url><const/></format_avro_schema_registry_url>
            </constraints>
        </reader>
    </profiles>
    <users>
        <!-- The engine logs itself in as this user, and can give no password. -->
        <default>
            <password/>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>engine</profile>
            <grants>
                <query>GRANT SYSTEM LISTEN ON *.*</query>
                <query>GRANT SELECT ON system.numbers</query>
            </grants>
        </default>
        <writer>
            <password_sha256_hex>{writer_hash}</password_sha256_hex>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>default</profile>
        </writer>
{readers}
    </users>
</clickhouse>
