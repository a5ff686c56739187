"""Cut each function on the failing stack down to the statement that it was at, and to what that statement reads.

A function that was lifted out of a library may have a hundred statements, of which a tracing compiler stopped at
`if is_global:`. Every candidate would trace all those before it. This one edit leaves only that `if`.
"""

import ast
import re
from collections.abc import Set

from reducer.contracts import Session

from ..rewrites import pruned
from ..script import Script, parse
from ..syntax import Function, blocks, names


def cut_to_failing_lines(session: Session) -> None:
    best = session.best
    if isinstance(script := best.program, Script) and session.seconds_left() > 0:
        lines = {int(line) for line in re.findall(rf'{re.escape(script.name)}", line (\d+)', session.output)}
        if (cut := cut_to(script, lines)) and cut.size < script.size:
            session.attempt("failing lines", best.with_program(cut))


def cut_to(script: Script, lines: Set[int]) -> Script | None:
    tree = parse(script.text)
    for function in [node for node in ast.walk(tree) if isinstance(node, Function)]:
        _cut(function.body, lines)
    return Script.of(pruned(tree, ()).tree)


def _cut(block: list[ast.stmt], lines: Set[int]) -> bool:
    """Whether one of the lines is in this block. If so, the block now ends there."""
    spans = ((at, range(node.lineno, (node.end_lineno or 0) + 1)) for at, node in enumerate(block))
    found = next((at for at, span in spans if not isinstance(block[at], Function) and not lines.isdisjoint(span)), None)
    if found is None:
        return False
    last = block[found]
    if isinstance(last, ast.Assign):  # The function that it calls may no longer return anything to unpack.
        last = ast.copy_location(ast.Expr(last.value), last)
    for inner in blocks(last):
        if not _cut(inner, lines):
            inner[:] = [] if inner is getattr(last, "orelse", None) else [ast.copy_location(ast.Pass(), last)]
    kept, needed = [last], names(last)
    for node in reversed(block[:found]):
        if isinstance(node, Function) or names(node, ast.Store) & needed:
            kept.append(node)
            needed |= names(node)
    block[:] = reversed(kept)
    return True
