"""Messages and services generated from proto/asz/v1."""
