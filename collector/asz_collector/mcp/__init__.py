"""`asz mcp`: a coding agent's questions about past work, answered by the local store or a collector."""
