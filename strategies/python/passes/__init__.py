"""The edits, one kind to a file."""
