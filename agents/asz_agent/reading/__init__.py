"""Finds the runtimes' files, follows them, and cuts them into batches."""
