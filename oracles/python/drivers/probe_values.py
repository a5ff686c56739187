"""Writes a live value as source that makes one like it, in the names of one module."""

from __future__ import annotations

import dataclasses
import enum
import inspect
import math
import sys
from typing import Any

MOST_ITEMS = 64  # A container with more items would be no shorter than the code that made it.
FEW_NUMBERS = 8  # An integer tensor up to this size is written out.

# By an object's id: that object, the code of the function that made it, and the function's arguments.
origins: dict[int, tuple[object, Any, dict[str, Any]]] = {}


class Unwritable(Exception):
    pass


class Verbatim(str):
    """Source that stands where a value is expected."""


class Writer:
    def __init__(self, namespace: dict[str, Any]) -> None:
        self.namespace = namespace
        self.imports: list[str] = []
        self.filler = "randn"  # This function of torch makes a tensor of floats.

    def code(self, statement: str) -> str:
        return "\n".join([*dict.fromkeys(self.imports), statement])

    def write(self, value: Any) -> str:
        kind = type(value)
        if kind is Verbatim:
            return str(value)
        if kind is float and not math.isfinite(value):
            return f'float("{value}")'
        if value is None or value is ... or kind in (bool, int, float, complex, str, bytes, range, slice):
            return repr(value)
        if kind in (list, set, dict) or isinstance(value, tuple):
            return self._container(value)
        if isinstance(value, enum.Enum):
            return f"{self.named(kind)}.{value.name}"
        if inspect.ismethod(value):
            return f"{self.write(value.__self__)}.{value.__name__}"
        made = self._library_value(value, kind.__module__.partition(".")[0])
        if made:
            return made
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            fields = (field.name for field in dataclasses.fields(value) if field.init)
            return f"{self.named(kind)}({self.arguments((), {name: getattr(value, name) for name in fields})})"
        try:
            return self.named(value)
        except Unwritable:
            return self._by_origin(value)

    def arguments(self, positional: Any, named: dict[str, Any]) -> str:
        return ", ".join([*map(self.write, positional), *(f"{key}={self.write(v)}" for key, v in named.items())])

    def call(self, code: Any, given: dict[str, Any], skip: int = 0) -> str:
        """The arguments for a function's parameters, less the first `skip`."""
        spec = inspect.getargs(code)
        positional = [given[name] for name in spec.args[skip : code.co_argcount]]
        named = {name: given[name] for name in spec.args[code.co_argcount :]}
        extra, more = given.get(spec.varargs or "", ()), given.get(spec.varkw or "", {})
        return self.arguments([*positional, *extra], {**named, **more})

    def module(self, name: str) -> str:
        for alias, value in self.namespace.items():
            if value is sys.modules.get(name) and not alias.startswith(("@", "__")):
                return alias
        self.imports.append(f"import {name}")
        return name

    def named(self, value: Any) -> str:
        """A class, function or module constant, by the shortest way that this module has to it."""
        own = [(name, other) for name, other in self.namespace.items() if name.isidentifier() and name[:2] != "__"]
        for name, other in own:
            if other is value and (callable(value) or inspect.ismodule(value)):
                return name
        for name, other in own:
            for attribute, member in vars(other).items() if inspect.ismodule(other) else ():
                if member is value and not attribute.startswith("__"):
                    return f"{name}.{attribute}"
        home, name = getattr(value, "__module__", ""), getattr(value, "__name__", "")
        if not isinstance(name, str) or getattr(sys.modules.get(home), name, None) is not value:
            raise Unwritable
        parts = home.split(".")
        for public in (".".join(parts[:count]) for count in range(1, len(parts))):  # `torch.nn` also has `Module`.
            if vars(sys.modules[public]).get(name) is value and parts[0] in ("torch", "numpy"):
                return f"{self.module(parts[0])}{public[len(parts[0]) :]}.{name}"
        if home != "builtins":
            self.imports.append(f"from {home} import {name}")
        return name

    def tensor(self, value: Any, device: str | None = None, filler: str = "randn", shaped: bool = True) -> str:
        torch, shape = self.module("torch"), [int(size) for size in value.shape] if shaped else [1]
        dtype, device = str(value.dtype).partition(".")[2], device or value.device.type
        wanted = {
            f"dtype={torch}.{dtype}": dtype != "float32",
            f'device="{device}"': device != "cpu",
            "requires_grad=True": shaped and value.requires_grad,
        }
        options = [option for option, is_needed in wanted.items() if is_needed]
        sizes = ", ".join(map(str, shape)) or "()"
        real = shaped and value.numel() and type(value).__name__ in ("Tensor", "Parameter") and not value.is_meta
        if shaped and not value.is_contiguous():
            strides = tuple(int(stride) for stride in value.stride())
            return f"{torch}.empty_strided({', '.join([f'{tuple(shape)}, {strides}', *options])})"
        if real and dtype in ("int8", "uint8", "int16", "int32", "int64"):  # These may be indices.
            if value.numel() <= FEW_NUMBERS:
                return f"{torch}.tensor({', '.join([str(value.tolist()), *options])})"
            low, high = int(value.min()), int(value.max())  # A negative index is a marker, and no end of the range.
            filler, sizes = "randint", f"{0 if low < 0 <= high else low}, {high + 1}, {tuple(shape)}"
        elif shaped and dtype not in ("float16", "bfloat16", "float32", "float64"):
            filler = "zeros"
        return f"{torch}.{filler}({', '.join([sizes, *options])})"

    def _container(self, value: Any) -> str:
        if len(value) > MOST_ITEMS:
            raise Unwritable
        if isinstance(value, dict):
            return "{" + ", ".join(f"{self.write(key)}: {self.write(item)}" for key, item in value.items()) + "}"
        items = "".join(f"{self.write(item)}, " for item in value)
        if hasattr(value, "_fields"):
            return f"{self.named(type(value))}({items})"
        if isinstance(value, set):
            return f"set([{items}])"
        return f"[{items}]" if isinstance(value, list) else f"({items})"

    def _library_value(self, value: Any, library: str) -> str | None:
        kind = type(value).__name__
        if "torch" in sys.modules and isinstance(value, sys.modules["torch"].Tensor):
            return self.tensor(value, filler=self.filler)
        if library == "torch" and kind in ("dtype", "device"):
            return f'"{value}"' if kind == "device" else f"{self.module('torch')}.{str(value).partition('.')[2]}"
        if library == "numpy" and kind == "ndarray":
            return f'{self.module("numpy")}.ones({value.shape}, "{value.dtype}")'
        if library == "numpy" and getattr(value, "shape", None) == () and hasattr(value, "item"):
            return self.write(value.item())
        if library == "triton" and kind == "constexpr":
            return self.write(value.value)
        if library == "triton" and kind == "TensorWrapper":
            return f"{self.module('triton')}.reinterpret({self.arguments((value.base, value.dtype), {})})"
        if library == "triton" and kind == "dtype":
            return self.module("triton.language") + repr(value)[len("triton.language") :]
        if library == "cutlass" and kind == "_Pointer":
            runtime, space = self.module("cutlass.cute") + ".runtime", self.write(value.memspace)
            return f"{runtime}.make_ptr({self.write(value.dtype)}, 0, {space}, assumed_align={value._assumed_align})"
        if library == "cutlass" and kind in ("_Tensor", "_FakeTensor"):
            return self._cute_tensor(value)
        if library == "cutlass" and isinstance(getattr(value, "value", None), (int, float)):  # Such as `Int32(4)`.
            return f"{self.named(type(value))}({self.write(value.value)})"
        if library == "argparse" and kind == "Namespace":
            return f"{self.module('argparse')}.Namespace({self.arguments((), vars(value))})"
        return None

    def _cute_tensor(self, value: Any) -> str:
        """The compiler reads only a tensor's type and layout, so one with no memory behind it will do."""
        runtime = self.module("cutlass.cute") + ".runtime"
        if not hasattr(sys.modules["cutlass.cute.runtime"], "make_fake_tensor"):
            raise Unwritable
        return f"{runtime}.make_fake_tensor({self.arguments((value.element_type, value.shape, value.stride), {})})"

    def _by_origin(self, value: Any) -> str:
        if id(value) not in origins:
            raise Unwritable
        origin = origins.pop(id(value))  # An object may be among its own makers' arguments.
        try:
            _, code, given = origin
            if code.co_name == "__init__":
                return f"{self.named(type(value))}({self.call(code, given, skip=1)})"
            if given["@module"] != self.namespace["__name__"]:
                self.imports.append(f"from {given['@module']} import {code.co_name}")
            made = f"{code.co_name}({self.call(code, given)})"
            return f"next({made})" if code.co_flags & inspect.CO_GENERATOR else made
        finally:
            origins[id(value)] = origin
