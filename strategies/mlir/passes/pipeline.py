"""Shrink the pipeline: drop passes and their options, and start from the IR that the passing ones make."""

import re
from collections import Counter
from collections.abc import Sequence

from reducer.contracts import Case, Constraint, Pace, Pass, Pipeline, Session

from ...common.flags import chooses_target
from ..ir import Generic
from ..module import Module
from ..parser import reparsed

Step = tuple[str, int]  # This is its text, and how many equal steps stand before it.
Prefix = tuple[tuple[Step, ...], bool]  # These steps are run once. The flag keeps their IR in the custom form.
WORTH_ASKING = 4  # Halving deals with fewer steps in as few calls.
_WITH_OPTIONS = re.compile(r"[\w-]+[={]")
_OPTION = re.compile(r"(?<=[={ ])(?:[\w-]+(?:=(?:\{[^{}]*\}|[^\s{}]*))?)(?=[ }]|$)")


def _pipeline(session: Session) -> Pipeline | None:
    oracle = session.oracle
    return oracle if isinstance(oracle, Pipeline) and not session.request.options.keep_command else None


def steps(case: Case[Module], session: Session) -> list[Step]:
    pipeline, seen, found = _pipeline(session), Counter[str](), []
    for step in pipeline.steps(case.command) if pipeline else ():
        found.append((step, seen[step]))
        seen[step] += 1
    return found[::-1]  # Steps after the crash never run, so the last are the likeliest to go.


def drop_steps(case: Case[Module], chosen: Sequence[Step], session: Session) -> Case[Module] | None:
    """A pass refuses any program that an earlier pass did not prepare, so a careful search drops only the last ones."""
    pipeline = _pipeline(session)
    kept = [at for at, step in enumerate(steps(case, session)[::-1]) if step not in chosen]
    if not pipeline or (_needs_preparation(session) and (not kept or kept != list(range(len(kept))))):
        return None
    return Case(case.program, pipeline.keeping(case.command, kept))


def _needs_preparation(session: Session) -> bool:
    return session.careful and session.signature.kind == "diagnostic"


def prefixes(case: Case[Module], session: Session) -> list[Prefix]:
    """The longest come first. A later tool that refuses to parse its input words that by the form it was given."""
    listed = steps(case, session)[::-1]
    found = [(tuple(listed[:count]), False) for count in range(len(listed) - 1, 0, -1)]
    is_piped = "|" in " ".join(case.command.words) and session.signature.kind == "diagnostic"
    return [*found[:1], *((prefix, True) for prefix, _ in found[:is_piped]), *found[1:]]


def _after(
    case: Case[Module], count: int, kept: Sequence[int], session: Session, as_piped: bool = False
) -> Case[Module] | None:
    """The IR that the first `count` steps make, under the steps at these positions."""
    pipeline, module = _pipeline(session), case.program
    if not pipeline:
        return None
    if count:
        generic = any(isinstance(op, Generic) for op in module.root.children())
        text = pipeline.advance(case, count, "explicit" if generic and not as_piped else "readable")
        if text is None:
            return None
        module = reparsed(module, text)
    return Case(module, pipeline.keeping(case.command, kept))


def skip_prefix(case: Case[Module], chosen: Sequence[Prefix], session: Session) -> Case[Module] | None:
    [(prefix, as_piped)] = chosen
    return _after(case, len(prefix), range(len(prefix), len(steps(case, session))), session, as_piped)


def list_alone(case: Case[Module], session: Session) -> list[bool]:
    """Whether the steps before the failing one are run beforehand. A hang would take too long to say which that is."""
    if len(steps(case, session)) < WORTH_ASKING or session.signature.kind == "hang":
        return []
    return [True] if _needs_preparation(session) else [False, True]


def keep_alone(case: Case[Module], chosen: Sequence[bool], session: Session) -> Case[Module] | None:
    [is_prepared], pipeline = chosen, _pipeline(session)
    assert pipeline
    at = pipeline.failing_step(case)
    return None if at is None else _after(case, at if is_prepared else 0, [at], session)


def list_simplifying(case: Case[Module], session: Session) -> list[bool]:
    """Folding keeps what a program prints, but it would fold away most ops that a compiler crashes on."""
    return [True] if case.program.runs and isinstance(session.oracle, Pipeline) else []


def simplify(case: Case[Module], chosen: Sequence[bool], session: Session) -> Case[Module] | None:
    assert isinstance(session.oracle, Pipeline)
    text = session.oracle.simplified(case)
    return case.with_program(reparsed(case.program, text)) if text else None


def options(case: Case[Module], session: Session) -> list[tuple[str, str]]:
    """Each is a pass with its options, and one of those."""
    texts = dict.fromkeys(text for text, _ in steps(case, session)[::-1] if _WITH_OPTIONS.match(text))
    return [(text, option) for text in texts for option in _OPTION.findall(text) if not chooses_target(option)]


def drop_options(case: Case[Module], chosen: Sequence[tuple[str, str]], session: Session) -> Case[Module]:
    shorter: dict[str, str] = {}
    for text, option in chosen:
        left = re.sub(rf"(?<=[={{ ]){re.escape(option)}(?: +|(?=\}})|$)", "", shorter.get(text, text), count=1)
        shorter[text] = re.sub(r"\{ *\}|= *$| +(?=\})| +$", "", left)
    words = case.command.words
    for text, new in shorter.items():
        words = tuple(word.replace(text, new) for word in words)
    return case.with_command(words=words)


STEPS = Pass("passes", steps, drop_steps)
FAILING_STEP = Pass("failing pass", list_alone, keep_alone, Pace.CHOOSE, shortcut=True, costly=True)
PREFIX = Pass("passing prefix", prefixes, skip_prefix, Pace.CHOOSE, costly=True)
OPTIONS = Pass("pass options", options, drop_options, changes=Constraint.MEANING)
SIMPLIFY = Pass("canonical form", list_simplifying, simplify, Pace.CHOOSE, costly=True)
