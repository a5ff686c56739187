"""One file for each command, and the pieces that several commands put together."""
