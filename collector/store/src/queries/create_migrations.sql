CREATE TABLE IF NOT EXISTS migrations (version UInt32, applied DateTime DEFAULT now())
ENGINE = ReplacingMergeTree
ORDER BY version
SETTINGS fsync_after_insert = 1, fsync_part_directory = 1;
