"""The hidet back end."""
