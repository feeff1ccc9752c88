"""The judge asks a model to score whole sessions against a rubric."""
