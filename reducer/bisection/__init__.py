"""Finds the release, commit or pass at which a bundle's verdict changes."""
