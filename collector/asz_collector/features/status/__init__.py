"""How far the store is with its work."""
