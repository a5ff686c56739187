"""Decides which candidate to run next, and keeps the history of those that were accepted."""
