"""Receives evidence, keeps it, assembles it and serves the result."""

from asz_agent import __version__

__all__ = ["__version__"]
