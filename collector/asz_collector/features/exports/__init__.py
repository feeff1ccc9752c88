"""Sessions as files: a page, Markdown, JSON, a bundle or flat rows."""
