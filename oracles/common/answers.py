"""A run that the budget or the sandbox cut short has neither passed nor failed, so nothing may be built on it."""

from reducer.contracts import Run


class NoAnswer(Exception):
    pass


def passes(run: Run) -> bool:
    if run.accident not in (None, "memory"):
        raise NoAnswer
    return run.ok
