"""The definitions that every package shares: errors, keys, the clock, settings and sources."""
