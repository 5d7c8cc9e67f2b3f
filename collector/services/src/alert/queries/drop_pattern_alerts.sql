ALTER TABLE alert_rows DELETE WHERE labels['pattern'] IN {ids: Array(String)}
SETTINGS mutations_sync = 2
