"""One Python file."""

import ast
import re
import warnings
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar, cast

from reducer.contracts import TextProgram

from .printing import render
from .scopes import Index

T = TypeVar("T")

_TOKEN = re.compile(r"\w+|[^\w\s]")
_INTEGER = re.compile(r"\b\d{1,30}\b")

# Python warns of code such as `1[0]`, but only the run gives the verdict.
warnings.filterwarnings("ignore", module="<candidate>")


def parse(text: str) -> ast.Module:
    return ast.parse(text, "<candidate>")


def check(text: str) -> None:
    """The parser alone lets some mistakes by, such as a `return` outside a function."""
    compile(text, "<candidate>", "exec", dont_inherit=True)


class Script(TextProgram):
    language = "python"

    def __init__(self, text: str) -> None:
        self._text = text
        self._answers: dict[Hashable, object] = {}

    @classmethod
    def of(cls, tree: ast.Module) -> "Script | None":
        """None where Python would refuse it, or has no way to write it, as with a backslash inside an f-string."""
        try:
            check(text := render(tree))
        except (SyntaxError, ValueError):
            return None
        return cls(text)

    def asked(self, question: Callable[..., T], *arguments: Hashable) -> T:
        """`question(self.index, *arguments)`, worked out once for all the candidates that are made from this script."""
        key = question, arguments
        if key not in self._answers:
            self._answers[key] = question(self.index, *arguments)
        return cast(T, self._answers[key])

    @property
    def name(self) -> str:
        return "repro.py"

    @property
    def text(self) -> str:
        return self._text

    @cached_property
    def tree(self) -> ast.Module:
        return parse(self.text)

    @cached_property
    def index(self) -> Index:
        return Index(self.tree)

    @cached_property
    def units(self) -> int:
        return sum(isinstance(node, ast.stmt) for node in ast.walk(self.tree))

    @cached_property
    def size(self) -> tuple[Any, ...]:
        magnitude = sum(int(number).bit_length() for number in _INTEGER.findall(self.text))
        return len(_TOKEN.findall(self.text)), magnitude, len(self.text), self.text
