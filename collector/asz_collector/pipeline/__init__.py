"""From landed evidence to stored structure: read, normalise, assemble, count, index, commit."""
