"""Search in sessions, by words or by meaning."""
