"""The mirage back end."""
