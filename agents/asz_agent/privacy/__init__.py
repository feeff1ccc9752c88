"""What may leave the machine: the projects to read, and the secrets to mask."""
