<!-- Written by Spanwarden at each start. -->
<clickhouse>
    {listen_hosts}
    <http_port>{http_port}</http_port>
    <tcp_port>{tcp_port}</tcp_port>
    <users_config>users.xml</users_config>
    <!-- Why it crashed goes to stderr, which is engine.log. -->
    <logger><console>1</console></logger>
    <log-level>fatal</log-level>
    <timezone>UTC</timezone>
    <!-- Longer than clients keep an idle connection. -->
    <keep_alive_timeout>30</keep_alive_timeout>
    <mark_cache_size>134217728</mark_cache_size>
    <background_pool_size>4</background_pool_size>
    <background_schedule_pool_size>8</background_schedule_pool_size>
    <merge_tree>
        <!-- However many parts are damaged, it starts without them, and the collector says so. -->
        <max_suspicious_broken_parts>1000000</max_suspicious_broken_parts>
        <max_suspicious_broken_parts_bytes>1000000000000000</max_suspicious_broken_parts_bytes>
        <!-- These must stay below twice the background pool. -->
        <number_of_free_entries_in_pool_to_execute_mutation>2</number_of_free_entries_in_pool_to_execute_mutation>
        <number_of_free_entries_in_pool_to_lower_max_size_of_merge>2</number_of_free_entries_in_pool_to_lower_max_size_of_merge>
        <number_of_free_entries_in_pool_to_execute_optimize_entire_partition>2</number_of_free_entries_in_pool_to_execute_optimize_entire_partition>
    </merge_tree>
</clickhouse>
