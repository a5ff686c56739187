"""Failures that come when a kernel runs: a fault on the device, or a wrong result that the program's own check finds.

Almost any edit can cause one anew: a tensor cut short faults, and a deleted store fails the check. So each candidate
must pass a control, which shows that it still does right what the input did right.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

from reducer.contracts import Alternative, Case, Findings, Job, Signature
from reducer.contracts.tracing import Call, Part

from ..python.journal import Journal
from ..python.oracle import PythonOracle, sources

# The driver makes contexts one at a time, and stalls them all while it clears up after a fault.
WORKERS_ON_A_CARD, WORKERS_ON_FAULTS = 8, 2
INTERPRETER_SECONDS = 10  # A kernel that takes the interpreter longer is quicker on the card.
SWAP_SECONDS = 60  # Each size that is tried costs a run of the whole input.
_LIKELY_OWN = "A kernel that faults or miscalculates is more often wrong itself than miscompiled."
_HOST_CODE_ONLY = frozenset[Part]({"inputs", "kernels"})


@dataclass(frozen=True)
class Safeguards:
    findings: Findings
    protected: frozenset[Part]
    control: Alternative | None = None
    cut: Call | None = None  # One kernel and its part of the reference. The rest holds only once the search has it.
    checked: list[Any] | None = None  # The values that both sides of the check must keep.
    most_workers: int = WORKERS_ON_A_CARD
    swap: list[int] | None = None  # The check passes with the second of these sizes in the place of the first.

    def without_cut(self) -> "Safeguards":
        note = "The kernel and its reference do not fail alike on their own, so the kernels are left as they were."
        return replace(
            self, findings=Findings(user_fault=_LIKELY_OWN, notes=(note,)), protected=_HOST_CODE_ONLY, swap=None
        )


def for_fault(oracle: PythonOracle, case: Case[Any], kernel: str | None) -> Safeguards:
    def halved(each: Case[Any]) -> Job:
        return oracle.probed(each, {"half_grid": True, "unchecked": True})

    control = Alternative("with only the first half of each grid", halved, always=True, known_to_pass=True)
    findings = Findings(user_fault=_LIKELY_OWN, facts=(f"The launch of {kernel} faults.",) if kernel else ())
    passes = oracle.run(halved(case)).ok
    return Safeguards(findings, frozenset({"inputs"}), control if passes else None, most_workers=WORKERS_ON_FAULTS)


def for_wrong_result(oracle: PythonOracle, case: Case[Any], signature: Signature) -> Safeguards:
    """Cut the guilty kernel out if that can be done, and then find a setting in which what is left passes."""
    located = oracle.run(oracle.probed(case, {"locate": _check_like(signature), "checked": True}))
    seen = Journal(located)
    cut, kernel, swap = _guilty(oracle, case, seen) or (None, "", None)
    subject = oracle.script(case, cut.code) if cut else case
    facts = (f"The input passes once the output of {kernel} is replaced by the reference's values.",) if cut else ()
    mended = f"with the reference's values in the place of those that {kernel} writes" if cut else ""

    def interpreted(each: Case[Any]) -> Job:
        return oracle.probed(each, {"interprets": True})

    if not is_interpreted(case) and oracle.run(interpreted(subject)).ok:
        control = Alternative(mended or "under Triton's interpreter", interpreted, always=True, known_to_pass=True)
        findings = Findings(facts=(*facts, "The result passes under Triton's interpreter."))
        return Safeguards(findings, frozenset({"inputs", "masks"}), control, cut)

    # A size that passes is too weak alone: without its masks, any sound kernel is wrong on a ragged size and right
    # beside it. Both sides of the check must keep their values as well.
    values = oracle.checked_values(subject)
    swaps = [swap] * bool(swap) if cut else [each for (found,) in seen.every("swaps") for each in found]
    swaps = swaps[: max(2, int(SWAP_SECONDS / max(located.seconds, 1)))]
    passing = (each for each in swaps if oracle.run(oracle.probed(subject, {"swap": each, "seed": True})).ok)
    swap = next(passing, None) if values and subject.program.name == "repro.py" else None
    if not swap:
        note = "The check passes in no setting that was tried, so the kernels are left as they were."
        findings = Findings(user_fault=_LIKELY_OWN, notes=(note,), facts=facts)
        return Safeguards(findings, _HOST_CODE_ONLY, None, cut, values)

    def swapped(each: Case[Any]) -> Job:
        return oracle.probed(each, {**oracle.strict, "then_swap": swap})

    sizes = f"with {swap[1]} for {swap[0]}"
    fact = f"No edit changed the values of the kernel or of its reference, and {sizes} the check passes."
    control = Alternative(mended or sizes, swapped, always=True, known_to_pass=True)
    findings = Findings(user_fault=_LIKELY_OWN, facts=(*facts, fact))
    # A store that loses its mask races, and may win in every run.
    return Safeguards(findings, frozenset({"masks"}), control, cut, values, swap=swap)


def is_interpreted(case: Case[Any]) -> bool:
    return case.command.env.get("TRITON_INTERPRET") == "1"


def on_interpreter(oracle: PythonOracle, case: Case[Any], found: Safeguards, target: str) -> dict[str, Any]:
    """The probe's settings for a search without the card, or none where the interpreter does not show the same bug.

    Starting on a card takes many times as long as interpreting a small kernel, and the card serves few runs at once.
    """
    with_card = oracle.probed(case, {"interprets": True, "checked": found.checked})
    if not oracle.ends_alike(run := oracle.run(with_card)) or run.seconds > INTERPRETER_SECONDS:
        return {}
    settings = {"interprets": True, "stand_in": target, "gpu_bytes": None}
    values = oracle.checked_values(case, **settings)  # The CPU draws other random numbers.
    passes = values and oracle.run(oracle.probed(case, {**settings, "checked": values, "then_swap": found.swap})).ok
    return {**settings, "checked": values} if passes else {}


def _guilty(oracle: PythonOracle, case: Case[Any], seen: Journal) -> tuple[Call, str, list[int] | None] | None:
    """The first suspect whose mending cures the input: its script, its kernel, and a swap of sizes that passes."""
    latest = {repr(mend): (Call(**call), mend, swap) for call, mend, swap in seen.every("cut")}
    for call, mend, swap in latest.values():
        if _is_gain(call, case) and oracle.run(oracle.probed(case, {"mend": mend, "seed": True})).ok:
            return call, mend["kernel"], swap
    return None


def _check_like(signature: Signature) -> str:
    """A statement that fails in the input's words unless the tensors and tolerances at `$compared` agree."""
    if "torch/testing/" in signature.origin:
        return "torch.testing.assert_close($compared)"
    if signature.raised == "AssertionError":
        return "assert torch.allclose($compared)" + f", {signature.message!r}" * bool(signature.message)
    return f"if not torch.allclose($compared): raise {signature.raised or 'SystemExit'}({signature.message!r})"


def _is_gain(call: Call, case: Case[Any]) -> bool:
    """A script that is no more than one kernel and its check is better shrunk as it is."""
    tokens = [len(re.findall(rb"\w+|[^\w\s]", text)) for text in (call.code.encode(), *sources(case.program))]
    return bool(call.origin) or case.program.name != "repro.py" or tokens[0] < tokens[1]
