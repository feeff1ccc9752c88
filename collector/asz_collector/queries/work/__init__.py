"""What sessions did: to files, to repositories and to their own context. docs/work.md has the rules."""
