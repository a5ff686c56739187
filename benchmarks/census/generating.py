"""Makes random, well-typed programs from a file of templates, in any language.

A template is one line, `RESULT TYPE :: STATEMENT`, and a line that starts with spaces continues the one before. In both
parts a lone capital letter is a dimension or an element type, and `{a|b}` is a choice. In the statement, `$` is the
result's name, and a type between backticks is an operand: an earlier value of that type, or a new input.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random

# An `x` may stand beside a letter, as in MLIR's `tensor<AxBxF>`.
_LETTER = re.compile(r"(?<![A-Za-wyz_])[ABCDFIT](?![A-Za-wyz_])")
_CHOICE = re.compile(r"\{([^{}|]*(?:\|[^{}|]*)+)\}")
REUSE = 0.75  # An operand is an earlier value with this chance, where there is one.


@dataclass
class Body:
    inputs: dict[str, str] = field(default_factory=dict)  # These map a name to its type.
    results: dict[str, str] = field(default_factory=dict)
    statements: list[str] = field(default_factory=list)


@cache
def templates(language: str) -> list[str]:
    text = (Path(__file__).parent / "templates" / f"{language}.txt").read_text()
    return [line for line in re.sub(r"\n +", " ", text).splitlines() if line and not line.startswith("#")]


def body(
    chosen: Sequence[str],
    letters: Mapping[str, Sequence[object]],
    random: Random,
    spell: Callable[[str], str] = str,
) -> Body:
    """One statement for each template. Each letter has two values in a program, so that types often meet again."""
    made, palette = Body(), {letter: random.choices(values, k=2) for letter, values in letters.items()}

    def operand(match: re.Match[str]) -> str:
        earlier = [name for name, kind in (made.inputs | made.results).items() if kind == match[1]]
        if earlier and random.random() < REUSE:
            return spell(random.choice(earlier[-2:]))
        made.inputs[f"in{len(made.inputs)}"] = match[1]
        return spell(f"in{len(made.inputs) - 1}")

    for at, template in enumerate(chosen):
        values = {letter: str(random.choice(two)) for letter, two in palette.items()}
        line = _CHOICE.sub(lambda match: random.choice(match[1].split("|")), template)
        kind, _, statement = _LETTER.sub(lambda match: values[match[0]], line).partition(":: ")  # noqa: B023
        made.statements.append(re.sub(r"`([^`]*)`", operand, statement).replace("$", f"v{at}"))
        if kind.strip():
            made.results[f"v{at}"] = kind.strip()
    return made
