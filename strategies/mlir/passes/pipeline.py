"""Shrink the pipeline: drop passes and their options, and start from the IR that the passing ones make."""

import re
from collections import Counter
from collections.abc import Sequence

from reducer.contracts import Announcer, Case, Form, Pace, Pass, Pipeline, Session

from ..editing import once
from ..ir import Generic
from ..module import Module
from ..parser import parse

Step = tuple[str, int]  # its text, and how many equal ones stand before it
Alone = tuple[int, int]  # how many steps are run once beforehand, and the position of the one that stays
WORTH_ASKING = 4  # steps; halving deals with fewer in as few calls
_OPTION = re.compile(r"(?<=[={ ])(?:[\w-]+(?:=(?:\{[^{}]*\}|[^\s{}]*))?)(?=[ }]|$)")


def _pipeline(session: Session) -> Pipeline | None:
    oracle = session.oracle
    return oracle if isinstance(oracle, Pipeline) and not session.request.options.keep_command else None


def steps(case: Case[Module], session: Session) -> list[Step]:
    pipeline, seen, found = _pipeline(session), Counter[str](), []
    for step in pipeline.steps(case.command) if pipeline else ():
        found.append((step, seen[step]))
        seen[step] += 1
    return found[::-1]  # those after the crash never run, so the last are the likeliest to go


def drop_steps(case: Case[Module], chosen: Sequence[Step], session: Session) -> Case[Module] | None:
    pipeline = _pipeline(session)
    kept = [at for at, step in enumerate(steps(case, session)[::-1]) if step not in chosen]
    return Case(case.program, pipeline.keeping(case.command, kept)) if pipeline else None


def prefixes(case: Case[Module], session: Session) -> list[tuple[Step, ...]]:
    listed = steps(case, session)[::-1]
    return [tuple(listed[:count]) for count in range(len(listed) - 1, 0, -1)]


def _after(case: Case[Module], count: int, kept: Sequence[int], session: Session) -> Case[Module] | None:
    """The IR that the first `count` steps make, under the steps at these positions."""
    pipeline, module = _pipeline(session), case.program
    if not pipeline:
        return None
    if count:
        form: Form = "explicit" if any(isinstance(op, Generic) for op in module.root.children()) else "readable"
        text = pipeline.advance(case, count, form)
        if text is None:
            return None
        module = parse(text, module.suffix)
    return Case(module, pipeline.keeping(case.command, kept))


def skip_prefix(case: Case[Module], chosen: Sequence[tuple[Step, ...]], session: Session) -> Case[Module] | None:
    count = len(chosen[0])
    return _after(case, count, range(count, len(steps(case, session))), session)


def failing_steps(case: Case[Module], session: Session) -> list[Alone]:
    """The step that fails, on the IR as it is and then on its own input. A hang would not end in time to say which."""
    oracle, worth_it = session.oracle, len(steps(case, session)) >= WORTH_ASKING and session.signature.kind != "hang"
    found = oracle.last_begun(case)[::-1] if worth_it and isinstance(oracle, Announcer) else ()
    return [(0, at) for at in found] + [(at, at) for at in found if at]


def keep_alone(case: Case[Module], chosen: Sequence[Alone], session: Session) -> Case[Module] | None:
    [(count, at)] = chosen
    return _after(case, count, [at], session)


def failing_step_once() -> Pass[Module, Alone]:
    return Pass("failing pass", once(failing_steps), keep_alone, Pace.CHOOSE, shortcut=True, costly=True)


def options(case: Case[Module], session: Session) -> list[tuple[int, str]]:
    passes = {text.partition("=")[0].partition("{")[0] for text, _ in steps(case, session)}
    words = [(at, word) for at, word in enumerate(case.command.words) if any(name in word for name in passes)]
    inner = ((at, " ".join(re.findall(r"\{.*?\}+", word)) if "pass-pipeline" in word else word) for at, word in words)
    return [(at, option) for at, text in inner for option in _OPTION.findall(text)]


def drop_options(case: Case[Module], chosen: Sequence[tuple[int, str]], session: Session) -> Case[Module]:
    words = list(case.command.words)
    for at, option in chosen:
        word = re.sub(rf"(?<=[={{ ]){re.escape(option)}(?: +|(?=\}})|$)", "", words[at], count=1)
        words[at] = re.sub(r"\{ *\}|= *$| +(?=\})| +$", "", word)
    return case.with_command(words=tuple(words))


STEPS = Pass("passes", steps, drop_steps)
PREFIX = Pass("passing prefix", prefixes, skip_prefix, Pace.CHOOSE, costly=True)
OPTIONS = Pass("pass options", options, drop_options)
