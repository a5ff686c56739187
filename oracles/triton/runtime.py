"""Failures that come when a kernel runs: a fault on the device, or a wrong result that the program's own check finds.

Almost any edit can cause one anew: a tensor cut short faults, and a deleted store fails the check. So the program's
inputs stay as they are, and each candidate must still do what the input did right.
"""

import ast
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from reducer.contracts import INPUT, Case, Findings, Job, Program, Run, Signature
from reducer.contracts.tracing import Part

from ..common.command import starts_python
from ..python.journal import Journal
from ..python.oracle import PythonOracle, sources

_CHECK = re.compile(r"not close|[Nn]ot equal|[Mm]ismatch|differ|wrong|incorrect")
_FRAME = re.compile(r'File "([^"]+)"|^(\S+\.py):\d+: ', re.MULTILINE)
_LAUNCH = re.compile(r"^(?:E|>)?\s+(\w+)\[.*\]\(", re.MULTILINE)
MOST_NEIGHBOURS = 12  # each costs a run
SLOWER, SLACK_SECONDS = 5, 5.0  # a guard that takes this much longer than it did on the input hangs
# The driver makes contexts one at a time, and stalls them all while it clears up after a fault (so 2 for faults).
WORKERS_ON_A_CARD = 4
_LIKELY_OWN = "A kernel that faults or miscalculates is more often wrong itself than miscompiled."


@dataclass(frozen=True)
class Guard:
    settings: Mapping[str, Any] = field(default_factory=dict)
    env: Mapping[str, str] = field(default_factory=dict)
    timeout: float | None = None

    def job(self, oracle: PythonOracle, case: Case[Any]) -> Job:
        return replace(oracle.probed(case, self.settings, self.env), timeout=self.timeout)

    def passed_by(self, oracle: PythonOracle, case: Case[Any]) -> "Guard | None":
        run = oracle.run(self.job(oracle, case)) if starts_python(case.command) else None
        return replace(self, timeout=SLOWER * run.seconds + SLACK_SECONDS) if run and run.ok else None


@dataclass(frozen=True)
class Safeguards:
    guards: tuple[Guard, ...]
    findings: Findings
    protected: frozenset[Part] = frozenset(
        {"inputs", "masks"}
    )  # a store that loses its mask races, and may win every run
    most_workers: int = WORKERS_ON_A_CARD


def for_fault(oracle: PythonOracle, case: Case[Any], run: Run) -> Safeguards:
    notes = [f"The launch of `{name}` faults." for name in _LAUNCH.findall(run.output)[-1:]]
    if guard := Guard({"half_grid": True, "unchecked": True}).passed_by(oracle, case):
        notes.append("The first half of the grid runs without a fault.")
    return Safeguards(
        (guard,) if guard else (),
        Findings(user_fault=_LIKELY_OWN, notes=tuple(notes)),
        protected=frozenset({"inputs"}),
        most_workers=2,
    )


def for_wrong_result(oracle: PythonOracle, case: Case[Any]) -> Safeguards:
    interpreted = case.command.env.get("TRITON_INTERPRET") == "1"
    if guard := not interpreted and Guard(env={"TRITON_INTERPRET": "1"}).passed_by(oracle, case):
        return Safeguards((guard,), Findings(notes=("The check passes under Triton's interpreter.",)))
    # A neighbour alone is too weak: without its masks, any sound kernel is wrong on a ragged size and right beside it.
    if outputs := _same_outputs(oracle, case):
        for old, new in neighbours(case.program) if case.command.words[1] == INPUT else ():
            if guard := Guard({"swap": (old, new)}).passed_by(oracle, case):
                note = (
                    f"The kernel writes the same wrong values as in the input; with {new} for {old} the check passes."
                )
                return Safeguards((outputs, guard), Findings(user_fault=_LIKELY_OWN, notes=(note,)))
    note = "The check passes in no setting that was tried, so the kernels are left as they were."
    findings = Findings(user_fault=_LIKELY_OWN, notes=(note,))
    return Safeguards((outputs,) if outputs else (), findings, frozenset({"inputs", "kernels"}))


def _same_outputs(oracle: PythonOracle, case: Case[Any]) -> Guard | None:
    seen = Journal(oracle.run(oracle.probed(case, {"outputs": True, "unchecked": True}))).every("outputs")
    written = seen[0][0] if seen else None
    return Guard({"outputs": written, "unchecked": True}).passed_by(oracle, case) if written else None


def is_self_check(signature: Signature, output: str) -> bool:
    if signature.kind not in ("exception", "diagnostic", "mismatch"):
        return False
    frames = [named or short for named, short in _FRAME.findall(output)]
    raiser = frames[-1] if frames else "repro"
    own = raiser.startswith("repro") or "/testing/" in raiser
    return own and bool(signature.raised == "AssertionError" or _CHECK.search(signature.message))


def neighbours(program: Program) -> Iterator[tuple[int, int]]:
    """An integer of the host code, and one to try in its place. Kernels go wrong on ragged sizes and on large ones."""
    tree = ast.parse(sources(program)[0])
    kernels = [node for node in ast.walk(tree) if getattr(node, "decorator_list", None)]
    inside = {inner for kernel in kernels for inner in ast.walk(kernel)}
    nodes = (node for node in ast.walk(tree) if isinstance(node, ast.Constant) and node not in inside)
    values = sorted({node.value for node in nodes if type(node.value) is int and node.value > 2}, reverse=True)
    rounded = [(value, 1 << value.bit_length()) for value in values if value & (value - 1)]
    halved = [(value, value // 2) for value in values]
    doubled = [(value, 2 * value) for value in values if not value & (value - 1)]
    yield from (*rounded, *halved, *doubled)[:MOST_NEIGHBOURS]
