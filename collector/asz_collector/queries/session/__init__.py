"""The parts of one session: its structure, outline, steps, relatives and raw records."""
