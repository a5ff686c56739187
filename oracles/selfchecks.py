"""Wrong results that a program finds by its own check.

Deleting the kernel fails such a check too. So a candidate counts only if it passes in a setting where the input did.
"""

import ast
import re
from collections.abc import Iterator

from reducer.contracts import Program, Signature

from .python import sources

_CHECK = re.compile(r"not close|[Nn]ot equal|[Mm]ismatch|differ|wrong|incorrect")
_FRAME = re.compile(r'File "([^"]+)"|^(\S+\.py):\d+: ', re.MULTILINE)
MOST_NEIGHBOURS = 12  # each costs a run


def is_self_check(signature: Signature, output: str) -> bool:
    if signature.kind not in ("exception", "diagnostic", "mismatch"):
        return False
    frames = [named or short for named, short in _FRAME.findall(output)]
    raiser = frames[-1] if frames else "repro"
    own = raiser.startswith("repro") or "/testing/" in raiser
    return own and bool(signature.summary.startswith(("AssertionError", "assert ")) or _CHECK.search(signature.summary))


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
