"""What every room shares: errors, keys, the clock, settings, metrics and plain types."""
