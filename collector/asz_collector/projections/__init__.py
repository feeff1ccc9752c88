"""What is derived from a session's structure: totals and cost, findings and search entries."""
