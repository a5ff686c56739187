"""Shrink the pipeline: drop passes and their options, and start from the IR that the passing ones make."""

import re
from collections import Counter
from collections.abc import Sequence

from reducer.contracts import Case, Form, Pace, Pass, Pipeline, Session

from .ir import Generic
from .module import Module
from .parser import parse

Step = tuple[str, int]  # its text, and how many equal ones stand before it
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


def skip_prefix(case: Case[Module], chosen: Sequence[tuple[Step, ...]], session: Session) -> Case[Module] | None:
    pipeline, count = _pipeline(session), len(chosen[0])
    form: Form = "explicit" if any(isinstance(op, Generic) for op in case.program.root.children()) else "readable"
    text = pipeline.advance(case, count, form) if pipeline else None
    if not pipeline or text is None:
        return None
    rest = range(count, len(pipeline.steps(case.command)))
    return Case(parse(text, case.program.suffix), pipeline.keeping(case.command, rest))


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
