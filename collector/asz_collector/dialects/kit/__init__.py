"""What dialects have in common. docs/adapters.md walks through adding a runtime with it."""
