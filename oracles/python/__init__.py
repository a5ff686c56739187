"""Any Python program, and the probe that watches one. The back ends that are driven from Python build on this."""
