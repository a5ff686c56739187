"""Turns a function that lists changes to a syntax tree into a pass.

A candidate also loses whatever its changes left unused, so that one run tests a cut with all that hung on it. One that
reads a name which nothing binds any more is refused without a run.
"""

import ast
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from reducer.contracts import Case, Constraint, Pace, Pass, Session
from reducer.contracts.tracing import Part

from .liveness import Key, Liveness
from .project import Project
from .protection import fixed_nodes, loses_seed, part_of, protected
from .rebuilding import Changes, rebuild
from .scopes import Index
from .script import Script


@dataclass(frozen=True)
class Rewrite:
    at: ast.AST
    changes: Changes
    label: Hashable = None  # It tells this rewrite from others at the same node.
    by_label: bool = False  # The label alone names the edit, even once the node reads differently.
    exact: bool = False  # It keeps the meaning, though others of its pass may not.


Lister = Callable[[Index], Iterable[Rewrite]]
Edit = tuple[str, Hashable]  # An edit is a file and the name of a rewrite in it.


def rewriting(
    name: str,
    lister: Lister,
    pace: Pace,
    *,
    shortcut: bool = False,
    calls: bool = True,
    exact: bool = False,
    changes: Constraint = Constraint.NOTHING,
) -> Pass[Any, Edit]:
    """Without `calls`, unused results of calls stay. `exact` rewrites keep the meaning, and so may go anywhere."""

    def listed(script: Script, session: Session) -> dict[Hashable, Rewrite]:
        return script.asked(_named, lister, frozenset() if exact else protected(session))

    def edits(case: Case[Any], session: Session) -> list[Edit]:
        return [(file, key) for file, script in _scripts(case).items() for key in listed(script, session)]

    def apply(case: Case[Any], chosen: Sequence[Edit], session: Session) -> Case[Any] | None:
        scripts, changed = _scripts(case), {}
        for file, group in groupby(chosen, key=lambda edit: edit[0]):
            rewrites = listed(scripts[file], session)
            if not (new := _rewritten(scripts[file], _merged(rewrites[key] for _, key in group), calls)):
                return None
            if "seeds" in protected(session) and loses_seed(scripts[file].index, new.index):
                return None
            changed[file] = new
        return case.with_program(case.program.changing(changed) if isinstance(case.program, Project) else changed[""])

    return Pass(name, edits, apply, pace, shortcut, changes=changes)


def _rewritten(script: Script, changes: Changes, calls: bool) -> Script | None:
    before, after = script.index, pruned(rebuild(script.tree, changes), script.asked(_unused, calls), calls)
    lost = (after.own_reads & before.members) - after.members
    return None if lost or after.unbound - before.unbound else Script.of(after.tree)


def _unused(index: Index, calls: bool) -> set[Key]:
    """What was unused before a cut stays, since it may be the very fault."""
    liveness = Liveness(index, calls)
    return liveness.loose_ends() | liveness.idle_parameters().keys()


def pruned(tree: ast.Module, kept: Collection[Key], calls: bool = True) -> Index:
    while True:
        liveness = Liveness(Index(tree), calls)
        gone: dict[ast.AST, Any] = {node: [] for node in liveness.dead(kept)}
        if not gone and calls:
            for key, changes in liveness.idle_parameters().items():
                if key not in kept:
                    gone |= changes
        if not gone:
            return liveness.index
        tree = rebuild(tree, gone)


def _scripts(case: Case[Any]) -> dict[str, Script]:
    return case.program.scripts if isinstance(case.program, Project) else {"": case.program}


def _named(index: Index, lister: Lister, parts: frozenset[Part]) -> dict[Hashable, Rewrite]:
    """The rewrites under names that hold no position, so that the search knows an edit again on a smaller program."""
    seen: Counter[Hashable] = Counter()
    named: dict[Hashable, Rewrite] = {}
    fixed, whole = fixed_nodes(index, parts), parts & {"inputs", "kernels"}
    for rewrite in lister(index):
        is_protected = whole and part_of(index, rewrite.at) in whole
        if not rewrite.exact and (is_protected or not fixed.isdisjoint((rewrite.at, *rewrite.changes))):
            continue
        key = rewrite.label if rewrite.by_label else (index.place(rewrite.at), index.digest(rewrite.at), rewrite.label)
        named[key, seen[key]] = rewrite
        seen[key] += 1
    return named


def _merged(rewrites: Iterable[Rewrite]) -> Changes:
    """Of two that replace one node, the first wins."""
    changes: dict[ast.AST, Any] = {}
    for rewrite in rewrites:
        if all(changes.get(node, new) == new for node, new in rewrite.changes.items()):
            changes.update(rewrite.changes)
    return changes
