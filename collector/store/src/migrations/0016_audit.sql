-- What operators did. It holds no telemetry, so erasing leaves it alone.
CREATE TABLE IF NOT EXISTS audit_rows (
    arrived DateTime,
    time DateTime64(9),
    id UInt64,
    actor String,
    verified Bool,
    action LowCardinality(String),
    target String,
    status UInt16,
    note String,
    details String CODEC(ZSTD(3))
)
ENGINE = ReplacingMergeTree
PARTITION BY toMonday(arrived)
ORDER BY (time, id)
TTL arrived + toIntervalSecond(31622400)
SETTINGS {durable};

CREATE OR REPLACE VIEW audit AS
SELECT leftPad(lower(hex(a.id)), 16, '0') AS id, time, actor, verified, action, target, status, note, details
FROM audit_rows AS a FINAL;
