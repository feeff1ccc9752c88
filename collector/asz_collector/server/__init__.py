"""Wires a collector together, starts it and stops it."""
