"""What a team administers: tokens, people, machines, shares and the audit log."""
