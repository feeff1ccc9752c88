"""Totals, the dashboard and prices."""
