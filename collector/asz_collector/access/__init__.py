"""Callers and their rights: tokens, people, teams, shares and the audit log."""
