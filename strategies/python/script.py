"""One Python file."""

import ast
import re
import warnings
from functools import cached_property
from typing import Any

from reducer.contracts import TextProgram

from .printing import render
from .scopes import Index

_TOKEN = re.compile(r"\w+|[^\w\s]")
_INTEGER = re.compile(r"\b\d{1,30}\b")

warnings.filterwarnings("ignore", module="<candidate>")  # such as `1[0]`: the run gives the verdict


def parse(text: str) -> ast.Module:
    return ast.parse(text, "<candidate>")


def tokens(text: str) -> int:
    return len(_TOKEN.findall(text))


class Script(TextProgram):
    language = "python"

    def __init__(self, text: str) -> None:
        self._text = text
        self.memo: dict[object, Any] = {}  # what passes have worked out about it

    @classmethod
    def of(cls, tree: ast.Module) -> "Script | None":
        """None where Python would refuse it, as it does a `return` outside a function."""
        text = render(tree)
        try:
            compile(text, "<candidate>", "exec", dont_inherit=True)
        except (SyntaxError, ValueError):
            return None
        return cls(text)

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
        return tokens(self.text), magnitude, len(self.text), self.text
