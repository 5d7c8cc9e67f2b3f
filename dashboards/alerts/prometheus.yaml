# Prometheus rules that watch Spanwarden itself, for the failures that it cannot report.
# They expect the scrape job to be named `spanwarden`. See docs/alerts.md.

groups:
  - name: spanwarden
    rules:
      - alert: SpanwardenDown
        expr: up{job="spanwarden"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, so its agents are not being watched."

      - alert: SpanwardenMissing
        expr: absent(up{job="spanwarden"})
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Prometheus has no Spanwarden collector to scrape.

      - alert: SpanwardenClickHouseDown
        expr: spanwarden_clickhouse_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot use ClickHouse. Exports wait in its journal."

      - alert: SpanwardenJournalFilling
        expr: >-
          predict_linear(spanwarden_journal_bytes[15m], 3600) > spanwarden_journal_limit_bytes
          and spanwarden_journal_bytes / spanwarden_journal_limit_bytes > 0.2
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: At this rate the journal of {{ $labels.instance }} is full within an hour.

      - alert: SpanwardenJournalNearlyFull
        expr: spanwarden_journal_bytes / spanwarden_journal_limit_bytes > 0.8
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: >-
            The journal of {{ $labels.instance }} is {{ $value | humanizePercentage }} full.
            When it is full, exports are turned away.

      - alert: SpanwardenExportsRefused
        expr: spanwarden_journal_writable == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot write its journal, and turns exports away."

      - alert: SpanwardenDiskFilling
        expr: >-
          spanwarden_disk_free_bytes / spanwarden_disk_size_bytes < 0.25
          and predict_linear(spanwarden_disk_free_bytes[6h], 86400) < 0
          or spanwarden_disk_free_bytes / spanwarden_disk_size_bytes < 0.05
        for: 10m
        labels: {severity: high}
        annotations:
          summary: >-
            The disk of {{ $labels.instance }} is running out, with {{ $value | humanizePercentage }} free.

      - alert: SpanwardenDataDamaged
        expr: spanwarden_damaged_parts > 0
        labels: {severity: high}
        annotations:
          summary: Stored rows of {{ $labels.instance }} are damaged. `spanwarden doctor` says what to do.

      - alert: SpanwardenIngestLag
        expr: spanwarden_ingest_lag_seconds > 60 and spanwarden_clickhouse_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is {{ $value | humanizeDuration }} behind, and so are its alerts."

      - alert: SpanwardenBatchSetAside
        expr: increase(spanwarden_set_aside_batches_total[30m]) > 0
        labels: {severity: warning}
        annotations:
          summary: ClickHouse refused a batch of {{ $labels.instance }}. `spanwarden doctor` says what to do.

      - alert: SpanwardenNotificationsFailing
        expr: increase(spanwarden_alert_notifications_total{result="failed"}[5m]) > 0
        for: 10m
        labels: {severity: high}
        annotations:
          summary: "{{ $labels.instance }} cannot reach the receiver {{ $labels.receiver }}."

      - alert: SpanwardenNotificationsDropped
        expr: increase(spanwarden_alert_notifications_total{result="dropped"}[30m]) > 0
        labels: {severity: high}
        annotations:
          summary: "{{ $labels.instance }} gave up on alerts for the receiver {{ $labels.receiver }}."

      - alert: SpanwardenRulesBroken
        expr: spanwarden_alert_rules_loaded == 0 or spanwarden_alert_rules_failing > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: An alert rule of {{ $labels.instance }} is broken. `spanwarden alerts rules` says which.
