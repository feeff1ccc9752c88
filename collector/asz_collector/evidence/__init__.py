"""The only code that reads, appends, replaces or deletes evidence, as bytes and within its caller's transaction."""
