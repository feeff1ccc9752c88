"""Summaries of work: the digest of a period and the brief of one session."""
