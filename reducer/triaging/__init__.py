"""The parts of `reducer triage`: the first runs, the groups, the shrinks, and the index."""
