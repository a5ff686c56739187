"""The folder that a shrink leaves: its files, how they are written safely, and how they are read back."""
