"""Code history: which session and prompt changed a file, wrote a line or made a commit."""
