# Unit tests for ../prometheus.yaml. Each asks which rules fire, for the collector `a`.
rule_files: [../prometheus.yaml]
evaluation_interval: 1m

tests:
  - name: a busy collector with a short restart raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="spanwarden",instance="a"}', values: 1x10 0 1x30}
      - {series: 'spanwarden_clickhouse_up{instance="a"}', values: 1x10 0 1x30}
      - {series: 'spanwarden_journal_bytes{instance="a"}', values: 0x10 10 50 150 0x30}
      - {series: 'spanwarden_journal_limit_bytes{instance="a"}', values: 1000x45}
      - {series: 'spanwarden_ingest_lag_seconds{instance="a"}', values: 1x10 70 90 1x30}
      - {series: 'spanwarden_set_aside_batches_total{instance="a"}', values: 0x45}
      - {series: 'spanwarden_journal_writable{instance="a"}', values: 1x10 0 1x30}
      - {series: 'spanwarden_disk_free_bytes{instance="a"}', values: 200x45}
      - {series: 'spanwarden_disk_size_bytes{instance="a"}', values: 1000x45}
      - {series: 'spanwarden_damaged_parts{instance="a"}', values: 0x45}
      - {series: 'spanwarden_alert_notifications_total{instance="a",receiver="r",result="failed"}', values: 0x10 3x30}
      - {series: 'spanwarden_alert_notifications_total{instance="a",receiver="r",result="sent"}', values: 0+1x40}
      - {series: 'spanwarden_alert_rules_loaded{instance="a"}', values: 1x10 0 1x30}
      - {series: 'spanwarden_alert_rules_failing{instance="a"}', values: 0x45}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[40m])', eval_time: 40m, exp_samples: []}

  - name: down, then no longer a target
    interval: 1m
    input_series:
      - {series: 'up{job="spanwarden",instance="a"}', values: 1 0x3 stale}
    alert_rule_test:
      - {eval_time: 2m, alertname: SpanwardenDown, exp_alerts: []}
      - eval_time: 3m
        alertname: SpanwardenDown
        exp_alerts:
          - exp_labels: {severity: critical, job: spanwarden, instance: a}
            exp_annotations: {summary: "a does not answer, so its agents are not being watched."}
      - eval_time: 11m
        alertname: SpanwardenMissing
        exp_alerts:
          - exp_labels: {severity: critical, job: spanwarden}
            exp_annotations: {summary: Prometheus has no Spanwarden collector to scrape.}

  - name: an outage fills the journal, and its lag is not told twice
    interval: 1m
    input_series:
      - {series: 'up{job="spanwarden",instance="a"}', values: 1x45}
      - {series: 'spanwarden_clickhouse_up{instance="a"}', values: 0x45}
      - {series: 'spanwarden_journal_bytes{instance="a"}', values: 0+20x45}
      - {series: 'spanwarden_journal_limit_bytes{instance="a"}', values: 1000x45}
      - {series: 'spanwarden_ingest_lag_seconds{instance="a"}', values: 0+60x45}
    promql_expr_test:
      - expr: &firing sum by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="SpanwardenClickHouseDown"}', value: 1}
          - {labels: '{alertname="SpanwardenJournalFilling"}', value: 1}
    alert_rule_test:
      - eval_time: 43m
        alertname: SpanwardenJournalNearlyFull
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "The journal of a is 86% full. When it is full, exports are turned away."}

  - name: a disk that fills is told of before exports are refused
    interval: 1m
    input_series:
      - {series: 'up{job="spanwarden",instance="a"}', values: 1x45}
      - {series: 'spanwarden_disk_free_bytes{instance="a"}', values: 400-10x40 0x5}
      - {series: 'spanwarden_disk_size_bytes{instance="a"}', values: 1000x45}
      - {series: 'spanwarden_journal_writable{instance="a"}', values: 1x39 0x6}
      - {series: 'spanwarden_damaged_parts{instance="a"}', values: 0x42 1x3}
    promql_expr_test:
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="SpanwardenDiskFilling"}', value: 1}
      - expr: *firing
        eval_time: 44m
        exp_samples:
          - {labels: '{alertname="SpanwardenDiskFilling"}', value: 1}
          - {labels: '{alertname="SpanwardenExportsRefused"}', value: 1}
          - {labels: '{alertname="SpanwardenDataDamaged"}', value: 1}

  - name: lag, a refused batch, a dead receiver and a broken rule
    interval: 1m
    input_series:
      - {series: 'up{job="spanwarden",instance="a"}', values: 1x20}
      - {series: 'spanwarden_clickhouse_up{instance="a"}', values: 1x20}
      - {series: 'spanwarden_ingest_lag_seconds{instance="a"}', values: 90x20}
      - {series: 'spanwarden_set_aside_batches_total{instance="a"}', values: 0x5 1x15}
      - {series: 'spanwarden_alert_notifications_total{instance="a",receiver="r",result="failed"}', values: 0+1x20}
      - {series: 'spanwarden_alert_notifications_total{instance="a",receiver="r",result="dropped"}', values: 0x5 1x15}
      - {series: 'spanwarden_alert_rules_loaded{instance="a"}', values: 1x20}
      - {series: 'spanwarden_alert_rules_failing{instance="a"}', values: 1x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 15m
        exp_samples:
          - {labels: '{alertname="SpanwardenIngestLag"}', value: 1}
          - {labels: '{alertname="SpanwardenBatchSetAside"}', value: 1}
          - {labels: '{alertname="SpanwardenNotificationsFailing"}', value: 1}
          - {labels: '{alertname="SpanwardenNotificationsDropped"}', value: 1}
          - {labels: '{alertname="SpanwardenRulesBroken"}', value: 1}
