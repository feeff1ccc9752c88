"""Asks a model for its opinion of a whole session."""
