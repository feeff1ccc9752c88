"""What went wrong: failures grouped by their cause, and the findings of the checks."""
