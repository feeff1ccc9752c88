"""Receives evidence, keeps it, assembles it and serves the result."""

__version__ = "0.1.0"
