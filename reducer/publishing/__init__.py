"""Keeps the bundle up to date during a shrink, and makes the files to share from a confirmed result."""
