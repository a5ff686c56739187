"""What counts as the failure. Any criterion works with any back end."""

import re
import threading
from dataclasses import replace
from typing import Any

from ..contracts import Case, Command, Oracle, Program, ReducerError, Run, Signature
from ..signatures.runs import of_run


class Criterion:
    """The automatic signature, as the back end sharpens it."""

    def __init__(self, oracle: Oracle) -> None:
        self.oracle = oracle
        self._last = threading.local()  # A thread often asks about one run several times, and scanning it is dear.

    def applied_to(self, command: Command, program: Program) -> Command:
        return command

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        """Raise ReducerError where the input's failure is no ground for this criterion."""

    def read(self, run: Run) -> Signature | None:
        """The run's failure, or None if it passes."""
        if getattr(self._last, "run", None) is not run:
            self._last.found, self._last.run = of_run(run), run
        return self.oracle.read(run, self._last.found)


class Pattern(Criterion):
    """`--match`: the output holds a regular expression, whatever the exit status."""

    def __init__(self, oracle: Oracle, pattern: str) -> None:
        super().__init__(oracle)
        try:
            self._pattern = re.compile(pattern, re.MULTILINE)
        except re.error as error:
            raise ReducerError(f"--match is not a regular expression: {error}.") from None

    def read(self, run: Run) -> Signature | None:
        if not (hit := self._pattern.search(run.output)):
            return None
        line = run.output[run.output.rfind("\n", 0, hit.start()) + 1 :].partition("\n")[0].strip()
        return Signature("custom", line[:200] or self._pattern.pattern, self._pattern.pattern, excerpt=line[:2000])


class Wrapper(Criterion):
    """A script decides, and gets the back end's command as arguments. `oracle` is the plug-in that has that script."""

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        self.oracle.begin(case, signature, run)

    def applied_to(self, command: Command, program: Program) -> Command:
        own = self.oracle.command(program)
        return replace(
            command, wrapper=own.words, env={**command.env, **own.env}, drivers={**command.drivers, **own.drivers}
        )
