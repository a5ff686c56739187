"""The triton back end."""
