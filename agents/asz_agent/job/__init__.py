"""`asz-agent run`: runs a command, and ships its sessions while it runs and after it."""
