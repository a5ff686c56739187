"""From what the user typed to a plan: it reads the input, chooses its back end, and learns how it fails."""
