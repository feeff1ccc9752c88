"""Runs the agent under the system's service manager."""
