"""Runs every input once. Each answer is written down at once, so that a triage that was killed repeats none."""

import hashlib
import json
import os
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from ..bundle.folder import is_bundle
from ..bundle.report import signature_from
from ..contracts import DoesNotFail, Options, ReducerError, Signature
from ..diagnosis.diagnose import diagnose
from ..diagnosis.first_runs import FirstRuns
from ..diagnosis.request import make_request
from ..diagnosis.stored import for_a_bundle, open_bundle
from ..diagnosis.workbench import Workbench, workbench
from ..sandbox.executor import Executor
from ..toolchains import tools


@dataclass(frozen=True)
class Sighting:
    """What one input did. With neither a signature nor a problem, it passed."""

    input: str
    signature: Signature | None = None
    problem: str | None = None
    command: str = ""
    bytes: int = 0


def expand(inputs: Iterable[str | Path], output: Path) -> Iterator[str]:
    """A folder stands for its files. A bundle is one input, and so is each other crash that it met."""
    for given in map(Path, inputs):
        if not given.exists():
            raise ReducerError(f"{given} does not exist.")
        if not given.is_dir() or is_bundle(given):
            yield str(given)
        folder = given / "other" if is_bundle(given) else given
        entries = sorted(folder.iterdir()) if folder.is_dir() else []
        is_walked = (not each.name.startswith(".") and not (each.is_symlink() and each.is_dir()) for each in entries)
        kept = (each for each, walked in zip(entries, is_walked, strict=True) if walked and each.exists())
        yield from expand((each for each in kept if each.resolve() != output.resolve()), output)


class Survey:
    def __init__(self, journal: Path, command: Sequence[str], options: Options, executor: Executor, deadline: float):
        self._journal, self._command, self._options = journal, command, options
        self._executor, self._deadline, self._lock = executor, deadline, threading.Lock()
        self._backtraces = False
        request = make_request(__file__, command, options)  # A wrong command is refused once, and not for each input.
        toolchain = tools.fingerprint(request.python, (*request.words, options.against or "", str(options.test or "")))
        self._question = repr((command, toolchain, replace(options, budget=None, jobs=None, output=None, ray=None)))
        self._seen: dict[str, Sighting] = {}
        for line in journal.read_text().splitlines() if journal.exists() else ():
            with suppress(ValueError):  # A kill may cut a line short.
                key, record = json.loads(line)
                signature = record["signature"] and signature_from(record["signature"])
                self._seen[key] = replace(Sighting(**record), signature=signature)

    def glance(self, input: str) -> Sighting | None:
        """One run, in the quickest way. None if the budget leaves no time for it."""
        return self._ask(input, closely=False)

    def examine(self, input: str) -> Sighting | None:
        """The failure as a maintainer would see it, with symbols, unless it is one of set-up or of an invalid input."""
        return self._ask(input, closely=True)

    def _ask(self, input: str, closely: bool) -> Sighting | None:
        status = os.stat(input)
        facts = self._question, closely, os.path.abspath(input), status.st_size, status.st_mtime_ns
        key = hashlib.sha1(repr(facts).encode()).hexdigest()
        if key not in self._seen:
            if not (sighting := self._run(input, closely)):
                return None
            self._seen[key] = sighting
            with self._lock, self._journal.open("a") as file:
                file.write("\n" + json.dumps([key, asdict(sighting)]))
        return replace(self._seen[key], input=input)

    def _open(self, input: str) -> AbstractContextManager[Workbench]:
        if is_bundle(Path(input)):
            return open_bundle(input, for_a_bundle(self._options)).workbench(self._executor)
        return workbench(make_request(input, self._command, self._options), executor=self._executor)

    def _run(self, input: str, closely: bool) -> Sighting | None:
        try:
            with self._open(input) as bench:
                bench.calls.deadline, bench.calls.backtraces = self._deadline, self._backtraces
                signature = self._examined(bench) if closely else FirstRuns(bench, hasty=True).best().seen.signature
                self._backtraces |= bench.calls.backtraces
                return Sighting(
                    input, signature, None, " ".join(bench.case.command.line), bench.case.program.stats.bytes
                )
        except ReducerError as error:
            if time.monotonic() >= self._deadline:
                return None
            return Sighting(input, problem=None if isinstance(error, DoesNotFail) else str(error))

    def _examined(self, bench: Workbench) -> Signature:
        diagnosis = diagnose(bench)
        bench, signature = diagnosis.bench, diagnosis.judge.target.signature
        if signature.kind == "diagnostic":
            findings = bench.oracle.findings(bench.case, diagnosis.judge.plan)
            if findings.input_valid is False and findings.user_fault:
                raise ReducerError(findings.user_fault)
        if signature.kind == "signal":
            plain = bench.criterion.read(bench.calls.run(bench.oracle.plain_job(bench.case)))
            return plain if plain and plain.kind == "signal" else signature
        return signature
