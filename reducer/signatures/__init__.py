"""Names the failure in a run's output or in a pasted log."""
