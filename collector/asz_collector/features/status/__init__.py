"""Reports what work the store has left, and what is failing."""
