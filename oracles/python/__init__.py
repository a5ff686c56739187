"""The python back end."""
