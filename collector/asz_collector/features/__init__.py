"""One package for each thing that users do."""
