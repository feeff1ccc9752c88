"""Implements `asz mcp`, which answers a coding agent's questions about past work from the local
store or a collector.
"""
