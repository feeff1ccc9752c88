"""Templates and markup, for pages and exports alike."""
