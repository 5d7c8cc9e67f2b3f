SELECT * FROM inspections ORDER BY time DESC, subject LIMIT 50
