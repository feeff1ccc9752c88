"""`asz mcp`: a coding agent's questions about past work, answered by the routes of the API."""
