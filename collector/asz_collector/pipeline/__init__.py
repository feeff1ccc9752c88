"""Turns landed evidence into stored structure: it reads, normalises, assembles, counts, indexes and commits."""
