"""Alerts fire when recent sessions break a rule, and go to a webhook."""
