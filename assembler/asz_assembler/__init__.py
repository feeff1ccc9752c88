"""Turns Records into conversations. It does no I/O, reads no clock, and knows nothing of any particular runtime."""
