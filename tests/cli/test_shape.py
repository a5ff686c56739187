"""The rules of the design that no import contract can hold."""

import ast
import inspect
import textwrap

import pytest

from reducer import plugins
from reducer.contracts import Oracle

CLASSES = sorted(
    {each for oracle in plugins.load("oracles").values() for each in oracle.__mro__ if issubclass(each, Oracle)},
    key=str,
)


@pytest.mark.parametrize("oracle", CLASSES, ids=lambda each: each.__name__)
def test_no_back_end_sets_a_field_on_itself_after_it_is_made(oracle):
    [definition] = ast.parse(textwrap.dedent(inspect.getsource(oracle))).body
    methods = [each for each in definition.body if isinstance(each, ast.FunctionDef) and each.name != "__init__"]
    targets = (
        node for method in methods for node in ast.walk(method) if isinstance(getattr(node, "ctx", None), ast.Store)
    )
    assert not [text for text in map(ast.unparse, targets) if text.startswith("self.")]
    assert not [method.name for method in methods if "cached_property" in map(ast.unparse, method.decorator_list)]
