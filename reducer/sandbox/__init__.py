"""Runs jobs so that their accidents stay contained. It is no defence against hostile code.

A worker is three processes: a keeper, which outlives and cleans up after the rest; under it, isolated, a server; and
the server's fork for each job. Isolation and a toolchain's imports are thus paid for once a worker, not once a run.
"""
