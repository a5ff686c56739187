"""Finds and builds the environments that hold a compiler, and says what is in them."""
