-- Not one that was edited meanwhile.
ALTER TABLE pattern_rows DELETE WHERE id IN {ids: Array(String)} AND revision <= {up_to: UInt64}
SETTINGS mutations_sync = 2
