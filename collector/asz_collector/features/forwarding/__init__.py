"""Sends assembled sessions to OpenTelemetry backends, and keeps the metrics about the work. See docs/forwarding.md."""
