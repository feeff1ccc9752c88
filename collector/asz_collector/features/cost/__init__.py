"""Where the tokens and their cost went."""
