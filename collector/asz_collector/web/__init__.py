"""The HTTP listener: the API and the pages."""
