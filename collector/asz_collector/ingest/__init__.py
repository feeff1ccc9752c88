"""Lands evidence, files its sources under sessions, and moves it in bundles."""
