"""`read_only_sql`: text is reduced to what engines read alike, parsed, and held against allow-lists."""
