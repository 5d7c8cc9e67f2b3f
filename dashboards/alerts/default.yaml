# The rules that every collector has. A rule of the same name in one of your rule files replaces
# one of these, and `{alert: NAME, enabled: false}` switches it off. See docs/alerts.md.
#
# Only `critical` is meant to wake someone. Imported runs are left out of all of them.

rules:
  # What one run did.
  - alert: CriticalFinding
    finding: {severity: critical}
    severity: critical

  - alert: RiskyStep
    finding: {kind: risk, severity: high}
    severity: high

  - alert: AgentHijacked
    finding: {kind: hijack, severity: [warning, high]}
    severity: high

  - alert: SecretExposed
    finding: {kind: secret, severity: [warning, high]}
    severity: warning

  - alert: SilentFailure
    finding: {kind: silent_failure, severity: high}
    severity: warning

  - alert: RunLoop
    finding: {kind: loop, severity: high}
    severity: warning

  - alert: BudgetExceeded
    finding: {kind: budget, severity: [warning, high]}
    severity: warning

  - alert: ApprovalNeeded
    event: hold
    severity: high

  - alert: ErrorPattern
    event: pattern
    severity: warning

  # How an agent is doing.
  - alert: LowSuccessRate
    expr: success_rate < 80%
    window: 30m
    min_runs: 20
    for: 5m
    keep_firing_for: 15m
    severity: high

  - alert: UnhealthyRuns
    expr: healthy_share < 60%
    window: 1h
    min_runs: 20
    for: 10m
    keep_firing_for: 30m
    severity: warning

  - alert: ToolFailures
    expr: tool_failure_rate > 40%
    window: 30m
    min_runs: 20
    for: 10m
    keep_firing_for: 15m
    severity: warning

  - alert: BehaviourDrift
    drift: {}
    keep_firing_for: 1h
    severity: warning

  # The collector itself. These need no ClickHouse.
  - alert: ClickHouseDown
    collector: clickhouse_down
    for: 2m
    severity: critical

  - alert: JournalFilling
    collector: journal_filling
    for: 1m
    keep_firing_for: 5m
    severity: critical

  - alert: ExportsRefused
    collector: exports_refused
    for: 30s
    keep_firing_for: 5m
    severity: critical

  - alert: DiskFilling
    collector: disk_filling
    for: 1m
    keep_firing_for: 15m
    severity: high

  - alert: DataDamaged
    collector: data_damaged
    severity: high
