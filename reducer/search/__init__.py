"""Decides which candidate to run next, and what its run means."""
