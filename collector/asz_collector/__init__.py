"""Receives evidence, keeps it, assembles it and serves the result."""
