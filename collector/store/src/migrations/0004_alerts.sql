-- Alerts, silences, and the collectors that share them.

-- One row a revision of an alert: one spell of one rule for one set of labels.
CREATE TABLE IF NOT EXISTS alert_rows (
    arrived DateTime,
    id String CODEC(ZSTD(1)),
    rule LowCardinality(String),
    kind LowCardinality(String),
    state LowCardinality(String),
    severity LowCardinality(String),
    labels Map(LowCardinality(String), String) CODEC(ZSTD(1)),
    agent LowCardinality(String),
    source LowCardinality(String),
    trace_id String CODEC(ZSTD(1)),
    summary String CODEC(ZSTD(3)),
    description String CODEC(ZSTD(3)),
    value Nullable(Float64),
    runbook_url LowCardinality(String),
    path String CODEC(ZSTD(1)),
    silenced Bool,
    started_at DateTime64(9, 'UTC'),
    fired_at Nullable(DateTime64(9, 'UTC')),
    resolved_at Nullable(DateTime64(9, 'UTC')),
    -- When it counts as resolved without another row, so that none outlives its collector.
    expires_at Nullable(DateTime64(9, 'UTC')),
    notified_at Nullable(DateTime64(9, 'UTC')),
    updated_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(updated_at)
PARTITION BY toDate(arrived)
ORDER BY id
SETTINGS {durable};

-- An alert that stopped pending without having fired is left out.
CREATE OR REPLACE VIEW alerts AS
SELECT
    id, rule, kind,
    if(ifNull(a.expires_at <= now64(9), false), 'resolved', a.state) AS state,
    severity, labels, agent, source, trace_id, summary, description, value, runbook_url, path, silenced,
    started_at, fired_at,
    ifNull(a.resolved_at, if(a.expires_at <= now64(9), a.expires_at, NULL)) AS resolved_at,
    expires_at, notified_at, updated_at
FROM alert_rows AS a FINAL
WHERE a.state != 'resolved' OR fired_at IS NOT NULL;

CREATE TABLE IF NOT EXISTS silence_rows (
    id String,
    matchers Array(String),
    comment String,
    created_by String,
    starts_at DateTime64(9, 'UTC'),
    ends_at DateTime64(9, 'UTC'),
    updated_at DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(updated_at)
ORDER BY id
TTL toDateTime(updated_at) + INTERVAL 2 YEAR
SETTINGS {durable};

CREATE OR REPLACE VIEW silences AS
SELECT id, matchers, comment, created_by, starts_at, ends_at, updated_at FROM silence_rows FINAL;

-- Each collector's last sign of life, from which one is elected to evaluate rules.
CREATE TABLE IF NOT EXISTS alert_collector_rows (
    collector String,
    -- By ClickHouse's clock, so that the collectors' own need not agree.
    seen_at DateTime64(9, 'UTC'),
    joined_at DateTime64(9, 'UTC'),
    present Bool,
    has_receivers Bool,
    leading Bool,
    -- Every alert that it raised before this is in alert_rows.
    stored_until DateTime64(9, 'UTC')
)
ENGINE = ReplacingMergeTree(seen_at)
PARTITION BY toDate(seen_at)
ORDER BY collector
TTL toDateTime(seen_at) + INTERVAL 1 DAY
SETTINGS {durable};
