"""What no edit may touch, because the program would then fail for another reason, or only by chance."""

import ast

from reducer.contracts import Session
from reducer.contracts.tracing import Part, ScriptFacts

from . import dialects
from .scopes import Index
from .syntax import callee, dotted, is_kernel


def facts_of(session: Session) -> ScriptFacts:
    return session.plan.facts if isinstance(session.plan.facts, ScriptFacts) else ScriptFacts()


def protected(session: Session) -> frozenset[Part]:
    parts = facts_of(session).protected
    if facts_of(session).fails_in_compiler:  # That is a bug whatever the program means, and whatever its data is.
        return parts
    return parts | ({"seeds", "tolerances"} if session.signature.is_weak else {"seeds"})


def fixed_nodes(index: Index, parts: frozenset[Part]) -> set[ast.AST]:
    """The nodes of protected masks, tolerances and seeds, with the values of the variables that they name."""
    words = set(dialects.TOLERANCES if "tolerances" in parts else ())
    if "masks" in parts:  # The interpreter, unlike a card, takes a tensor from any device.
        words |= {dialects.MASK, dialects.MASKED_VALUE, dialects.DEVICE}
    roots: list[ast.AST] = [keyword for keyword in index.every(ast.keyword) if keyword.arg in words]
    if "masks" in parts:  # An output that gave way to the input that it is shaped like would race with that input.
        roots += (call for call in index.every(ast.Call) if callee(call) in dialects.BLANKS_LIKE)
        for call in (call for call in index.every(ast.Call) if index.qualified(call.func) in dialects.ACCESSES):
            roots += call.args[
                1 if index.qualified(call.func) in dialects.LOADS else 2 :
            ]  # A mask may have no keyword.
    if "tolerances" in parts:  # A check may also hold its tolerance as a plain number.
        checks = [*index.every(ast.Assert), *(call for call in index.every(ast.Call) if "close" in callee(call))]
        roots += (node for check in checks for node in ast.walk(check) if _is_fraction(node))
        roots += _precisions(index)
    roots += _seeds(index) if "seeds" in parts and _draws(index) else ()
    named = [index.variable[node] for root in roots for node in ast.walk(root) if node in index.variable]
    definitions = filter(None, map(index.definition, named))
    roots += (line.value for line in definitions if isinstance(line.value, ast.Compare | ast.BinOp | ast.Constant))
    return {node for root in roots for node in ast.walk(root) if node in index.order}


def part_of(index: Index, node: ast.AST) -> Part | None:
    if any(map(is_kernel, index.above(node))):
        return "kernels"
    return None if isinstance(node, ast.stmt) else "inputs"


def loses_seed(before: Index, after: Index) -> bool:
    """Whether random values are still drawn, but no longer from a seed. A seed can go with the block around it."""
    return bool(_seeds(before)) and not _seeds(after) and _draws(after)


def _seeds(index: Index) -> list[ast.AST]:
    calls = [call for call in index.every(ast.Call) if dialects.SEED.search(callee(call))]
    return [index.parent[call] if isinstance(index.parent[call], ast.Expr) else call for call in calls]


def _precisions(index: Index) -> list[ast.AST]:
    """The keywords, assignments and calls that say how precisely the toolchain computes."""
    words: dict[ast.AST, str] = {keyword: keyword.arg or "" for keyword in index.every(ast.keyword)}
    words |= {line: getattr(line.targets[0], "attr", "") for line in index.every(ast.Assign)}
    words |= {line: callee(line.value) for line in index.every(ast.Expr) if isinstance(line.value, ast.Call)}
    return [node for node, word in words.items() if dialects.PRECISION.search(word)]


def _draws(index: Index) -> bool:
    """Whether the program may draw random values. A layer does as it is made, and so may any other library."""
    calls = (call for call in index.every(ast.Call) if not dialects.SEED.search(callee(call)))
    words = (word for call in calls for word in (callee(call), *dotted(call.func).split(".")))
    return any(map(dialects.DRAW.search, words)) or any(
        isinstance(index.parent[alias], ast.ImportFrom) and index.variable.get(alias)
        for alias in index.every(ast.alias)
    )


def _is_fraction(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and isinstance(node.value, float)
