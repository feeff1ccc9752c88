"""Finds the files of agent runtimes, follows them and ships them as Session Data."""
