"""The verdicts so far, so that no candidate runs twice, even after an interruption."""

import contextlib
import threading
from pathlib import Path
from typing import get_args

from .target import Outcome, Verdict

_VERDICTS: dict[str, Verdict] = {verdict: verdict for verdict in get_args(Verdict)}


class VerdictStore:
    """A verdict belongs to a candidate's digest and to a scope, which names the toolchain and the way of running."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._lock = path, threading.Lock()
        self._outcomes: dict[tuple[str, str], Outcome] = {}
        with contextlib.suppress(OSError):
            for fields in map(str.split, path.read_text().splitlines() if path else ()):
                if len(fields) == 3 and fields[2] in _VERDICTS:
                    self._outcomes[fields[0], fields[1]] = Outcome(_VERDICTS[fields[2]])

    def get(self, scope: str, digest: str) -> Outcome | None:
        return self._outcomes.get((scope, digest))

    def put(self, scope: str, digest: str, outcome: Outcome) -> None:
        """An interesting candidate is not written down, because a later session needs its output too."""
        self._outcomes[scope, digest] = outcome
        if self._path and outcome.verdict not in ("same", "timeout"):
            with self._lock, contextlib.suppress(OSError), self._path.open("a") as file:
                file.write(f"{scope} {digest} {outcome.verdict}\n")
