"""Exports sessions as files: HTML, Markdown, JSON, a bundle or flat rows."""
