"""Links between sessions, and the credit for history that several hold."""
