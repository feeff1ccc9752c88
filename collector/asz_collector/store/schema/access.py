"""Tokens, and the agents that have been heard from."""
