"""A feature that only the tests have."""
