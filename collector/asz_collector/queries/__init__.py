"""Reads the store for the API, the pages and the terminal. Results are JSON values, as the routes give them."""
