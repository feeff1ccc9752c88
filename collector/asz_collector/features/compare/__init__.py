"""Compares two groups of sessions."""
