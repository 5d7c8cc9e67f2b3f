-- Inspection by a model.

-- One row a call: written before it with the most that it can cost, and again after it. It holds no
-- text of a run, so erasing one does not refund the budget.
CREATE TABLE IF NOT EXISTS inspection_rows (
    arrived DateTime,
    id String,
    revision UInt8,
    kind LowCardinality(String),
    subject String,
    model LowCardinality(String),
    tokens UInt32,
    outcome LowCardinality(String),
    problem LowCardinality(String)
)
ENGINE = ReplacingMergeTree(revision)
PARTITION BY toDate(arrived)
ORDER BY id
TTL arrived + INTERVAL 30 DAY
SETTINGS {durable};

CREATE TABLE IF NOT EXISTS model_review_rows (
    arrived DateTime,
    trace_id String,
    agent LowCardinality(String),
    model LowCardinality(String),
    -- JSON: summary and unneeded.
    verdict String CODEC(ZSTD(3))
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(arrived)
ORDER BY trace_id
SETTINGS {durable};

CREATE OR REPLACE VIEW inspections AS
SELECT arrived AS time, kind, subject, model, tokens, outcome, problem
FROM inspection_rows FINAL;

CREATE OR REPLACE VIEW model_reviews AS
SELECT
    arrived AS time, trace_id, agent, 'model' AS labelled_by, model,
    JSONExtractString(verdict, 'summary') AS summary,
    JSONExtract(verdict, 'unneeded', 'Array(Tuple(step_id String, tool String, reason String))') AS unneeded
FROM model_review_rows FINAL;
