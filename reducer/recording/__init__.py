"""Watches a live job once, outside the sandbox, and records the call of a compiler that fails in it."""
