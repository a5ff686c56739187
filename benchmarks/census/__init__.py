"""Provokes real failures of released toolchains, shrinks each, and checks that the results are true."""
