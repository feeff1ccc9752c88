"""Maintains a store: verifies it, removes and erases data, masks it again, and moves sessions to an owner."""
