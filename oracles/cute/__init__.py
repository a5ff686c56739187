"""The cute back end."""
