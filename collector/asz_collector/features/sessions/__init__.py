"""The list of sessions, and one session with its Talks, steps and relatives."""
