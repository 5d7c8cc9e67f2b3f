-- The conversation that the gate was asked in, by which decisions and holds are found and erased.

ALTER TABLE decision_rows ADD COLUMN IF NOT EXISTS conversation_id String CODEC(ZSTD(1));

ALTER TABLE hold_rows ADD COLUMN IF NOT EXISTS conversation_id String CODEC(ZSTD(1));

CREATE OR REPLACE VIEW decisions AS
SELECT
    leftPad(lower(hex(d.id)), 16, '0') AS id, time, trace_id AS run_id, agent, tool, call_id, arguments,
    decision, would, risk, reasons, rules, hint, message, hold_id, decided_by, _partition_id AS arrival_day,
    conversation_id
FROM decision_rows AS d FINAL;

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
    conversation_id
FROM hold_rows FINAL;
