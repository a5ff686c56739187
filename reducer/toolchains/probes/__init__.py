"""Scripts that run under the toolchain's interpreter: Python 3.8+ and the standard library only."""
