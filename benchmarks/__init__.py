"""Measures the installed commands. docs/performance.md has the figures."""
