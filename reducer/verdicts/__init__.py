"""Decides what a run means: the target failure, the criteria, flakiness, and the store of verdicts."""
