"""The verdicts so far, so that no candidate runs twice, even after an interruption."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import get_args

from .target import Outcome, Verdict

_VERDICTS: dict[str, Verdict] = {verdict: verdict for verdict in get_args(Verdict)}
Key = tuple[str, str]  # A scope, which names the toolchain and the way of running, and a candidate's digest.


class VerdictStore:
    def __init__(self, journal: str = "", append: Callable[[str], None] | None = None) -> None:
        """`journal` holds the lines that an earlier store has appended."""
        self._append = append
        self._outcomes: dict[Key, Outcome | None] = {}
        for fields in map(str.split, journal.splitlines()):
            if len(fields) == 3:
                verdict = _VERDICTS.get(fields[2])
                self._outcomes[fields[0], fields[1]] = Outcome(verdict) if verdict else None

    def get(self, key: Key) -> Outcome | None:
        return self._outcomes.get(key)

    def put(self, key: Key, outcome: Outcome, lasting: bool) -> None:
        """Only a `lasting` refusal is written down. A later session needs the output of an interesting candidate."""
        self._outcomes[key] = outcome if outcome.interesting else replace(outcome, run=None)
        if lasting and not outcome.interesting:
            self._write(key, outcome.verdict)

    def forget(self, key: Key) -> None:
        self._outcomes[key] = None
        self._write(key, "forgotten")

    def _write(self, key: Key, word: str) -> None:
        if self._append:
            with contextlib.suppress(OSError):
                self._append(" ".join((*key, word)))
