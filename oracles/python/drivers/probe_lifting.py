"""Lifts code out of an installed package, as a script that needs only the compiler.

A function is copied with all that it reads: each global name is looked up in the running process, and becomes another
copied definition, a constant, or a reference to the toolchain. An object becomes an instance of a class that has only
the methods in use, and its attributes are then set one by one, so that no constructor and no configuration is needed.
"""

from __future__ import annotations

import ast
import builtins
import contextlib
import copy
import enum
import importlib.util
import inspect
import itertools
import os
import sys
import time
from functools import lru_cache
from importlib import metadata
from types import CellType, CodeType, FrameType, FunctionType
from typing import Any, Callable, Iterable, Iterator

from ...common.drivers.recorder import Program
from .probe_source import definition, is_program, source
from .probe_values import Unwritable, Writer

MOST_LIFTED = 5  # Further from the failure, a frame needs most of its library.
LIFTING_SECONDS = 3  # The job waits meanwhile, so no further frame is begun after this.
MOST_WRAPPERS = 20  # An object may answer every attribute with another one.
MOST_DEFINITIONS = 300  # Code that needs more than this is no smaller than the library itself.
_SYMBOLS = {"SymBool": False, "SymInt": 1, "SymFloat": 1.0}  # Each of torch's symbols, with a value that it may have.
_CALLED_BY_FRAMEWORKS = {"forward", "backward", "setup_context", "__call__", "__getitem__", "__len__", "__iter__"}


def lifted(write: Callable[[Lifter], str]) -> Program | None:
    """A script of the statements that `write` returns, after all that they need. None if it cannot be done.

    Only the copied code shows which attributes of an object matter, so this repeats until no new one is read.
    """
    attributes: set[str] = set()
    with contextlib.suppress(Exception):  # The program's objects can raise anything when they are looked at.
        while True:
            lifter = Lifter(attributes)
            statements = write(lifter)
            if lifter.read <= attributes:
                code = lifter.code("\n".join([*lifter.statements, statements]))
                facts = (f"The code was lifted out of {origin(each)}, and then shrunk." for each in lifter.libraries)
                return Program(code, facts=tuple(itertools.islice(facts, 1)))
            attributes = attributes | lifter.read
    return None


def innermost_lifted(frames: Iterable[Iterable[Callable[[Lifter], str]]]) -> Iterator[Program]:
    """The scripts of the first few frames that can be lifted. Each frame may be written in several ways."""
    deadline = time.process_time() + LIFTING_SECONDS
    in_time = itertools.takewhile(lambda _: time.process_time() < deadline, frames)
    scripts = (list(filter(None, map(lifted, ways))) for ways in in_time)
    return itertools.chain.from_iterable(itertools.islice(filter(None, scripts), MOST_LIFTED))


def evaluating(frame: FrameType) -> Callable[[Lifter], str]:
    """Writes what a frame is evaluating, such as a call of the compiler."""

    def write(lifter: Lifter) -> str:
        node = copy.deepcopy(source(frame.f_code.co_filename).evaluated[frame.f_lineno])
        return lifter.expression(node, {**frame.f_globals, **frame.f_locals}, strict=True)

    return write


@lru_cache(maxsize=None)
def origin(module: str) -> str:
    """The module's name with the package and release that installed it."""
    path = module.replace(".", "/")
    for package in metadata.distributions():
        record = "\n" + (package.read_text("RECORD") or "")
        if f"\n{path}.py," in record or f"\n{path}/__init__.py," in record:
            return f"{module} in {package.metadata['Name']} {package.version}"
    return module


def plain_function(value: Any) -> Any:
    """The Python function under a kernel, an autotuner or a decorator's wrapper, or None."""
    for _ in range(MOST_WRAPPERS):
        inner = vars(value).get("__wrapped__") or vars(value).get("fn") if hasattr(value, "__dict__") else None
        if inner is None or inspect.isclass(value) or inspect.ismodule(value):
            break
        value = inner
    return value if inspect.isfunction(value) else None


class Lifter(Writer):
    def __init__(self, attributes: set[str]) -> None:
        super().__init__({})
        self.attributes = attributes
        self.statements: list[str] = []
        self.read: set[str] = set()  # The attributes that the copied code reads.
        self.libraries: list[str] = []  # The installed modules that code was taken from.
        self.inputs: dict[str, str] | None = None  # While it is a dict, tensors become parameters and go here.
        self.modules: list[str] = []  # The torch modules among the arguments at that time.
        self._names: dict[Any, tuple[str, object]] = {}  # The value is held so that no other object gets its id.
        self._taken = set(dir(builtins))

    def write(self, value: Any) -> str:
        if self.inputs is not None and isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ())):
            name = self._name(id(value), "x", value)
            self.inputs[name] = self.tensor(value)
            return name
        if type(value).__name__ in _SYMBOLS:
            if value.node.hint is not None:
                return self.write(value.node.hint)
            # The compiler did not know this number, because the program took it out of a tensor.
            return f"{self.write(sys.modules['torch'].tensor(_SYMBOLS[type(value).__name__]))}.item()"
        if inspect.ismethod(value):
            self.read.add(value.__name__)
        elif not _is_module(value) and (function := plain_function(value)) and self._is_copied(value, function):
            return self.function(value)
        elif inspect.isclass(value):
            return self._class(value, whole=True)
        elif self.copies(type(value).__module__) and not isinstance(value, (enum.Enum, tuple, dict)):
            return self._instance(value)
        elif _is_module(value):
            return self._layer(value)
        return super().write(value)

    def named(self, value: Any) -> str:
        return self.write(value) if inspect.isclass(value) and self.copies(value.__module__) else super().named(value)

    def function(self, value: Any, bare: bool = False) -> str:
        """Copy a function or kernel, and return its name. A `bare` kernel loses its autotuner and heuristics."""
        function = plain_function(value)
        if id(function) in self._names:
            return self._names[id(function)][0]
        is_generated = hasattr(value, "src") and not os.path.isfile(function.__code__.co_filename)
        node: Any = ast.parse(value.src).body[0] if is_generated else copy.deepcopy(definition(function.__code__))
        cells = zip(function.__code__.co_freevars, function.__closure__ or ())
        scope = {**function.__globals__, **{name: cell.cell_contents for name, cell in cells}}
        self._credit(function.__module__)
        if isinstance(node, ast.Lambda):
            return f"({self.expression(node, scope)})"
        node.name = self._name(id(function), node.name, function)
        self._trim(node, scope)
        if hasattr(value, "arg_names"):  # A Triton kernel may have been made by a call, or by a library's own mark.
            marks = node.decorator_list
            node.decorator_list = marks[-1:] if bare else marks
            if not (marks and "jit" in ast.unparse(marks[-1])):
                node.decorator_list = [*marks[: 0 if bare else None], ast.Name("@jit", ast.Load())]
                is_gluon = "Gluon" in type(value).__name__
                scope["@jit"] = sys.modules["triton.experimental.gluon" if is_gluon else "triton"].jit
        self.statements.append(self.expression(node, scope))
        return str(node.name)

    def expression(self, node: Any, scope: dict[str, Any], strict: bool = False) -> str:
        """The node's text with its free names resolved. Unless `strict`, one that cannot be written stays unbound."""
        inputs, self.inputs = self.inputs, None
        try:
            return ast.unparse(_Resolver(self, scope, node, strict).visit(node))
        finally:
            self.inputs = inputs

    def call_of(self, code: CodeType, namespace: dict[str, Any], given: dict[str, Any]) -> str:
        """A call of the function or method that has this code."""
        function = plain_function(namespace.get(code.co_name))
        if function and function.__code__ is code:
            return f"{self.function(function)}({self.call(code, given)})"
        receiver = given.get(code.co_varnames[0]) if code.co_argcount else None
        if not hasattr(type(receiver), code.co_name):  # It was defined inside another function.
            if code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS):
                raise Unwritable  # It is a decorator's wrapper, which adds nothing to the function that it calls.
            cells = tuple(CellType(given.get(name)) for name in code.co_freevars)
            return f"{self.function(FunctionType(code, namespace, closure=cells))}({self.call(code, given)})"
        self.read.add(code.co_name)
        method = "" if code.co_name in ("forward", "__call__") else f".{code.co_name}"
        return f"{self.write(receiver)}{method}({self.call(code, given, skip=1)})"

    def reference(self, wanted: str, value: Any) -> str:
        """An expression for the value of a global name."""
        if id(value) in self._names:
            return self._names[id(value)][0]
        if inspect.ismodule(value):
            name = self._name(id(value), wanted, value)
            self.namespace[name] = value
            self.imports.append(f"import {name}" if name == value.__name__ else f"import {value.__name__} as {name}")
            return name
        text = self.write(value)
        if not isinstance(value, (list, dict, set)) and not hasattr(value, "data_ptr"):
            return text
        self.statements.append(f"{self._name(id(value), wanted, value)} = {text}")  # It may be changed in place.
        return self._names[id(value)][0]

    def copies(self, module: Any) -> bool:
        """Whether the code of the module with this name is copied, and not imported."""
        return module == "__main__" or is_program(getattr(sys.modules.get(module), "__file__", None) or "")

    def _is_copied(self, value: Any, function: Any) -> bool:
        """A generated kernel has no module to be imported from."""
        return self.copies(function.__module__) or (hasattr(value, "src") and function.__module__ not in sys.modules)

    def _credit(self, module: str) -> None:
        if module not in sys.modules:
            self.libraries.append("code that the program generates")
        elif "-packages" in (getattr(sys.modules[module], "__file__", None) or ""):
            self.libraries.append(module)

    def _name(self, key: Any, wanted: str, value: object) -> str:
        if key not in self._names:
            if len(self._names) > MOST_DEFINITIONS:
                raise OverflowError
            numbered = itertools.chain([wanted], (f"{wanted}{number}" for number in itertools.count(2)))
            self._names[key] = next(name for name in numbered if name not in self._taken), value
            self._taken.add(self._names[key][0])
        return self._names[key][0]

    def _trim(self, node: Any, scope: dict[str, Any]) -> None:
        """Drop the docstring, the library's own decorators, and the annotations that only people read."""
        if ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]

        def is_toolchain(mark: Any) -> bool:
            with contextlib.suppress(Exception):
                return not self.copies(eval(ast.unparse(getattr(mark, "func", mark)), scope).__module__)
            return False

        is_kernel = any("jit" in text or "kernel" in text for text in map(ast.unparse, node.decorator_list))
        node.decorator_list = list(filter(is_toolchain, node.decorator_list))
        if isinstance(node, ast.FunctionDef):
            node.returns = None
            for arg in (each for each in ast.walk(node.args) if isinstance(each, ast.arg) and each.annotation):
                if not is_kernel and "constexpr" not in ast.dump(arg).lower():
                    arg.annotation = None

    def _class(self, kind: type, whole: bool) -> str:
        """A class that is not `whole` is made without arguments, and keeps only methods."""
        if not self.copies(kind.__module__):
            return super().named(kind)
        if (id(kind), whole) in self._names:
            return self._names[id(kind), whole][0]
        module = sys.modules[kind.__module__]
        found = source(module.__file__ or "").definitions[kind.__name__].values()
        node = copy.deepcopy(next(each for each in found if isinstance(each, ast.ClassDef)))
        node.name = self._name((id(kind), whole), node.name, kind)
        self._credit(kind.__module__)
        scope = dict(vars(module))
        self._trim(node, scope)

        def is_needed(member: Any) -> bool:
            if not isinstance(member, ast.FunctionDef):
                return whole
            if member.name in _CALLED_BY_FRAMEWORKS or (whole and member.name.startswith("__")):
                return True
            is_value = not whole and isinstance(vars(kind).get(member.name), property)
            return member.name in self.attributes and not member.name.startswith("__") and not is_value

        node.body = list(filter(is_needed, node.body)) or [ast.Pass()]
        for method in (each for each in node.body if isinstance(each, ast.FunctionDef)):
            self._trim(method, scope)
        if not whole:
            # The brackets keep these names from being resolved a second time.
            bases = [self._class(base, False) for base in kind.__bases__ if not _adds_nothing(base)]
            node.bases, node.keywords, node.decorator_list = [ast.Name(f"({base})") for base in bases], [], []
        self.statements.append(self.expression(node, scope))
        return str(node.name)

    def _instance(self, value: Any) -> str:
        if id(value) in self._names:
            return self._names[id(value)][0]
        inputs, self.inputs = self.inputs, None
        try:
            made = self._class(type(value), whole=False)
            name = self._name(id(value), type(value).__name__.lower(), value)
            if inputs is not None and _is_module(value):
                self.modules.append(name)
            self.statements.append(f"{name} = {made}()")
            inherited = [base for base in type(value).__mro__ if not self.copies(base.__module__)]
            for attribute in sorted(self.attributes):
                with contextlib.suppress(AttributeError, Unwritable):
                    if not any(hasattr(base, attribute) for base in inherited):
                        member = getattr(value, attribute)
                        if not (inspect.isroutine(member) and hasattr(type(value), attribute)):
                            self.statements.append(f"{name}.{attribute} = {self.write(member)}")
        finally:
            self.inputs = inputs
        return name

    def _layer(self, value: Any) -> str:
        """One of torch's own modules, which prints as the call that makes it."""
        torch, kind = self.module("torch"), type(value).__name__
        if kind in ("ModuleList", "ModuleDict", "Sequential"):
            inner = self.write(dict(value.items()) if kind == "ModuleDict" else list(value))
            return f"{torch}.nn.{kind}({'*' if kind == 'Sequential' else ''}{inner})"
        if list(value.children()) or getattr(sys.modules["torch"].nn, kind, None) is not type(value):
            raise Unwritable
        moved = [f'.to("{each.device.type}", {self.write(each.dtype)})' for each in value.parameters()]
        return f"{torch}.nn.{value!r}{''.join(moved[:1])}{'' if value.training else '.eval()'}"


def _is_module(value: Any) -> bool:
    return isinstance(value, getattr(sys.modules.get("torch.nn"), "Module", ()))


def _adds_nothing(base: type) -> bool:
    return base.__module__ in ("builtins", "abc", "typing")


class _Resolver(ast.NodeTransformer):
    """Replaces the names that a piece of code reads but does not bind."""

    def __init__(self, lifter: Lifter, scope: dict[str, Any], root: Any, strict: bool) -> None:
        self.lifter, self.scope, self.strict = lifter, scope, strict
        self.bound = set() if isinstance(root, (ast.ClassDef, ast.FunctionDef)) else _bound(root)

    def visit_FunctionDef(self, node: Any) -> Any:
        outer = self.bound
        node.decorator_list = list(map(self.visit, node.decorator_list))
        node.args = self.visit(node.args)
        self.bound = outer | _bound(node)
        node.body = [self.visit(statement) for statement in node.body]
        self.bound = outer
        return node

    def visit_Lambda(self, node: Any) -> Any:
        outer, self.bound = self.bound, self.bound | _bound(node)
        node = self.generic_visit(node)
        self.bound = outer
        return node

    visit_ListComp = visit_GeneratorExp = visit_DictComp = visit_SetComp = visit_Lambda

    def visit_ImportFrom(self, node: Any) -> Any:
        """An import of the library inside a function gives way to copies, as one at the top of its file does."""
        name = importlib.util.resolve_name("." * node.level + (node.module or ""), self.scope.get("__package__"))
        if not node.level and not self.lifter.copies(name):
            return node
        found = vars(sys.modules[name]) if name in sys.modules else {}
        self.scope.update({each.asname or each.name: found[each.name] for each in node.names if each.name in found})
        return ast.Pass()

    def visit_Constant(self, node: Any) -> Any:
        if isinstance(node.value, str) and node.value.isidentifier():  # It may be given to `getattr`.
            self.lifter.read.add(node.value)
        return node

    def visit_Attribute(self, node: Any) -> Any:
        self.lifter.read.add(node.attr)
        owner = self._module(node.value)
        if owner and self.lifter.copies(owner.__name__) and hasattr(owner, node.attr):
            return self._resolved(node, node.attr, getattr(owner, node.attr))
        return self.generic_visit(node)

    def visit_Name(self, node: Any) -> Any:
        if node.id in self.bound or node.id not in self.scope:
            return node
        return self._resolved(node, node.id, self.scope[node.id])

    def _module(self, node: Any) -> Any:
        if isinstance(node, ast.Attribute):
            value = getattr(self._module(node.value), node.attr, None)
        else:
            value = self.scope.get(node.id) if isinstance(node, ast.Name) and node.id not in self.bound else None
        return value if inspect.ismodule(value) else None

    def _resolved(self, node: Any, name: str, value: Any) -> Any:
        try:
            return ast.parse(self.lifter.reference(name, value), mode="eval").body
        except (Unwritable, OSError, KeyError):
            if self.strict:
                raise
            return node  # The branch that reads it may never run.


def _bound(node: ast.AST) -> set[str]:
    inner = list(ast.walk(node))
    names = {each.id for each in inner if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Load)}
    names |= {each.arg for each in inner if isinstance(each, ast.arg)}
    return names | {each.name for each in inner[1:] if isinstance(each, (ast.FunctionDef, ast.ClassDef))}
