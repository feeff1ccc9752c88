"""Summaries of work: the digest of a period, the brief of one session, and lessons from what keeps going wrong."""
