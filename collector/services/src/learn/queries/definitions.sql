SELECT definition FROM pattern_rows FINAL ORDER BY id
