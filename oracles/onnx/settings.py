"""The command of one of our drivers is `{python} DRIVER {} KEY=VALUE...`. These read and change its settings."""

import itertools
import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any

from reducer.contracts import INPUT, Case, Command, Program, ReducerError

MODEL = "repro.onnx"
RUN, COMPARE, MODEL_IO = "run_model.py", "compare.py", "model_io.py"
SEEDING = ("dim.*", "values")
COMPARING = ("tolerance", "rtol", "atol", "rtol.*", "atol.*", "noise")

_NUMBER = r"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", "a number that is not negative"
_WHOLE = r"\d+", "a whole number that is not negative"
_FORMS = {
    "level": ("none|basic|extended|layout|all", "one of none, basic, extended, layout or all"),
    "values": ("normal|zeros|positive", "one of normal, zeros or positive"),
    "noise": ("0|1", "0 or 1"),
    "writes": (r"(?!repro\.)[^/]+", "the name of a file in the current folder that does not start with `repro.`"),
    "threads": _WHOLE,
    "dim.*": _WHOLE,
    "[ra]tol*": _NUMBER,
    "tolerance": _NUMBER,
}


def is_own(command: Command) -> bool:
    return RUN in command.drivers and not {RUN, COMPARE}.isdisjoint(command.words)


def as_words(settings: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(f"{key}={value}" for key, value in settings.items())


def settings_of(command: Command) -> dict[str, str]:
    """A command of the user's own has none."""
    words = command.words[command.words.index(INPUT) + 1 :] if is_own(command) else ()
    return dict(word.split("=", 1) for word in itertools.takewhile(lambda word: "=" in word, words))


def with_settings(case: Case[Any], changes: Mapping[str, str]) -> Case[Any]:
    command = case.command
    start, settings = command.words.index(INPUT) + 1, settings_of(command)
    words = (*command.words[:start], *as_words({**settings, **changes}), *command.words[start + len(settings) :])
    return case.with_command(words=words)


def among(key: str, patterns: tuple[str, ...]) -> bool:
    return any(fnmatchcase(key, pattern) for pattern in patterns)


def model_bytes(program: Program) -> bytes:
    data = program.files[MODEL]
    assert isinstance(data, bytes)
    return data


def check(settings: Mapping[str, str], program: Program) -> None:
    """Refuse a value that a driver could not read, and a dimension that the model does not have."""
    from .drivers import model_io

    for (key, value), (pattern, (form, what)) in itertools.product(settings.items(), _FORMS.items()):
        if fnmatchcase(key, pattern) and not re.fullmatch(form, value):
            raise ReducerError(f"--set {key} takes {what}, not {value!r}.")
    for key in (key for key in settings if key.startswith("dim.")):
        shapes = (each.one("tensor").one("shape") for each in model_io.fed(model_bytes(program)).values())
        names = [name for shape in shapes for dim in shape["dim"] for name in dim["dim_param"]]
        symbols = ["", *names, *re.findall(r"\w+", " ".join(names))]
        if not any(key == f"dim.{symbol}" or fnmatchcase(f"dim.{symbol}", key) for symbol in symbols):
            known = ", ".join(map(repr, dict.fromkeys(names))) or "none"
            raise ReducerError(f"--set {key} names no symbolic dimension of the model's inputs (they have: {known}).")
