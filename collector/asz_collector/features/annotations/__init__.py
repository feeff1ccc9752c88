"""Titles, stars, tags, notes and scores that people add to sessions."""
