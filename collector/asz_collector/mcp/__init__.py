"""Implements `asz mcp`, which answers a coding agent's questions about past work from a store or a collector."""
