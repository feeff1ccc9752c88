"""Finds the files of agent runtimes, follows them and ships them as Session Data."""

# As in pyproject.toml. Asking importlib.metadata would add 2 MB to an idle agent.
__version__ = "0.3.0"
