"""`reducer check`: does this toolchain have the bundle's bug?"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ..bundle.layout import is_bundle
from ..contracts import DoesNotFail, Options, ReducerError
from ..diagnosis.diagnose import diagnose
from ..diagnosis.recheck import describe, outcome_of
from ..diagnosis.request import Words, make_request, refuse_unused_toolchain
from ..diagnosis.stored import open_bundle
from ..diagnosis.workbench import workbench
from ..verdicts.target import Verdict


@dataclass(frozen=True)
class Check:
    bundle: str
    verdict: Verdict
    sentence: str
    exit_code: int  # As for git bisect, 0 is good, 1 is bad and 125 is a skip.


def check(
    bundle: str | Path, command: str | Sequence[str | Path] | None = None, *, fixed: bool = False, **options: Any
) -> Check:
    """Run the bundle's reproducer, under `python=`, `with_=` or another `command` if given. Or run a new input."""
    codes = {"same": int(not fixed), "passes": int(fixed)}
    if not is_bundle(Path(bundle)) and not (Path(bundle) / "report.json").exists():
        verdict, sentence = _of_an_input(bundle, command, Options(**options))
        return Check(str(bundle), verdict, sentence, codes.get(verdict, 125))
    stored = open_bundle(bundle, Options(**options), command)
    refuse_unused_toolchain(stored.command.words, replace(stored.request, good_python=None))
    outcome = outcome_of(stored)
    return Check(str(bundle), outcome.verdict, describe(outcome), codes.get(outcome.verdict, 125))


def _of_an_input(input: str | Path, command: Words, options: Options) -> tuple[Verdict, str]:
    """No failure is stored, so any counts that a shrink would take."""
    request = make_request(input, command, options)
    refuse_unused_toolchain(request.words, request)
    with workbench(request) as bench:
        try:
            return "same", f"fails: {diagnose(bench).judge.target.signature.summary}"
        except ReducerError as error:
            if isinstance(error, DoesNotFail) and bench.calls.run(bench.oracle.plain_job(bench.case)).ok:
                return "passes", "passes"
            return "invalid", f"cannot tell: {error}"
