"""Reads what the probe wrote during one run of a Python program."""

import json
from collections import defaultdict
from typing import Any

from reducer.contracts import Run
from reducer.contracts.tracing import Call, Trace

FILE = "reducer_journal"


class Journal:
    def __init__(self, run: Run) -> None:
        self.output = run.output
        whole_lines = run.files.get(FILE, b"").split(b"\n")[:-1]
        self.records: list[list[Any]] = [json.loads(line) for line in whole_lines]

    def every(self, kind: str) -> list[list[Any]]:
        return [record[1:] for record in self.records if record[0] == kind]

    def unfinished(self, kind: str) -> list[Any] | None:
        """The last record of this kind, unless the compilation that it is about came to its end."""
        last = next((record for record in reversed(self.records) if record[0] in (kind, "compiled")), None)
        return last[1:] if last and last[0] == kind else None

    def trace(self) -> Trace:
        lines: dict[str, set[int]] = defaultdict(set)
        for file, line in self.every("line"):
            lines[file].add(line)
        seen: dict[tuple[str, str], set[str]] = defaultdict(set)
        for function, chain, value in self.every("value"):
            seen[function, chain].add(value)
        values = {key: min(found) for key, found in seen.items() if len(found) == 1 and min(found)}
        stack = [*(self.unfinished("compiling") or ()), *self._lifted(), *self._stack()]
        calls = dict.fromkeys(Call(**call) if isinstance(call, dict) else Call(*call) for call in stack if call)
        ran = {} if self.every("lines cut short") else {file: frozenset(each) for file, each in lines.items()}
        return Trace(tuple(calls), ran, values)

    def failing_files(self) -> list[str]:
        """The files below the program's last frame that its first uncaught exception came through, outermost first."""
        return next((files for (files,) in self.every("escaped")), [])

    def _lifted(self) -> list[Any]:
        """Calls lifted out of libraries, innermost first. Those lifted on entry were written outermost first."""
        found = self.every("lifted")
        return [*(call for call, early in found[::-1] if early), *(call for call, early in found if not early)]

    def _stack(self) -> list[Any]:
        """The calls that the first exception to leave the program went through, or those open when it died."""
        raised: list[Any] = []
        exception, entered = None, {}
        for kind, *fields in self.records:
            if kind == "raise":
                raised = [*raised, *fields[1]] if fields[0] == exception else fields[1]
                exception = fields[0]
            elif kind == "escaped":
                return raised
            elif kind == "enter":
                entered[fields[0]] = fields[1]
            elif kind == "leave":
                entered.pop(fields[0], None)
        return list(reversed(entered.values())) or raised
