"""Makes the result of a search stand on its own, and confirms it as a maintainer would see it."""
