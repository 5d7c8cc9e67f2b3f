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

CREATE OR REPLACE VIEW holds AS
SELECT
    hold_id, trace_id AS run_id, agent,
    JSONExtractString(hold, 'tool') AS tool,
    JSONExtractRaw(hold, 'arguments') AS arguments,
    JSONExtract(hold, 'risk', 'Nullable(UInt8)') AS risk,
    JSONExtract(hold, 'rules', 'Array(String)') AS rules,
    JSONExtractString(hold, 'decision') AS decision,
    JSONExtractString(hold, 'by') AS decided_by,
    parseDateTime64BestEffort(JSONExtractString(hold, 'created_at'), 3) AS created_at,
    parseDateTime64BestEffortOrNull(JSONExtractString(hold, 'decided_at'), 3) AS decided_at,
    conversation_id,
    JSONExtractString(hold, 'owner') AS owner,
    JSONExtractString(hold, 'host') AS host,
    JSONExtractString(hold, 'folder') AS folder
FROM hold_rows FINAL;
