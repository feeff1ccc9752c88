"""The full-text index, which each database keeps in its own way."""
