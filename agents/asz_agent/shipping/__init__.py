"""Holds batches until the collector has acknowledged them."""
