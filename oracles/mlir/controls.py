"""What the controls of MLIR's back ends share."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from reducer.contracts import INPUT, Case, Job, Oracle, Signature

from . import shell

_BROKEN_RULE = re.compile(r"'[\w.]+' op |operand #\d+ does not dominate")
_REFUSAL = re.compile(
    r"(?i)legal|support|implement|\b(?:fail\w*|unable) to (?!verify|satisfy)|\b(?:can ?not|could ?n.t|not yet)\b|handle"
)
_CHECKS = ("--lower-affine", "--generate-runtime-verification")
_POISONED = "GLIBC_TUNABLES=glibc.malloc.tcache_count=0 MALLOC_PERTURB_={}"


def breaks_a_rule(signature: Signature) -> bool:
    """Whether the verifier complains of one op. No valid program may lead to that, so it is as telling as an assertion.

    A refusal is different: a pass may refuse any number of valid programs in the same words.
    """
    said = signature.message
    return signature.kind == "diagnostic" and bool(_BROKEN_RULE.match(said)) and not _REFUSAL.search(said)


def checked_run(oracle: Oracle, opt: str, reference: Sequence[shell.Stage], case: Case[Any]) -> Job:
    """Run the reference with bounds checks, and see that it prints the same whatever its fresh memory holds.

    The stack cannot be poisoned, so what the program puts there is moved to the heap.
    """
    first, *rest = reference
    stages = [(opt, *_CHECKS), tuple(word for word in first if word != INPUT), *rest]
    run = f"sed 's/memref.alloca\\b/memref.alloc/' {case.program.name} | {shell.text_of(stages)}"
    once = f"run() {{ out=$(export $1; {run}) && echo \"$out\" | sed 's/0x[0-9a-f]*//g'; }}"
    line = f"{once}; a=$(run '{_POISONED.format(1)}') && b=$(run '{_POISONED.format(170)}') && [ \"$a\" = \"$b\" ]"
    return replace(oracle.plain_job(case), argv=("sh", "-c", line))
