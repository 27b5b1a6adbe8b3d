"""What the index holds: text analysis, field names and index settings."""
