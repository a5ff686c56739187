"""Hooks in Mirage's builders. Each call is told as it starts and as it returns, and becomes a line of the recording."""

from __future__ import annotations

import contextlib
import functools
import inspect
import itertools
import json
import math
import numbers
from typing import Any, Iterator

import mirage

from ...common.drivers.hooks import guarded
from ...common.drivers.recorder import Call, Program, Toolchain, current, is_recording
from .records import Began, Returned

MIRAGE = Toolchain("mirage")
DTYPES = {value: name for name, value in vars(mirage).items() if type(value) is mirage.dtype}
serials = itertools.count()
graphs: dict[int, Any] = {}  # The graphs are kept alive, so that no id is used twice.
names: dict[tuple[str, int], str] = {}  # Each graph and tensor has this name in the script.
lines = ["import mirage"]  # These are the program's own calls, but for those that raised.


def encode(value: Any) -> Any:
    if value is None or isinstance(value, (bool, str)):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if isinstance(value, float) and math.isfinite(value):
        return value
    if isinstance(value, (tuple, list)):
        items = [encode(item) for item in value]
        return items if isinstance(value, tuple) else {"list": items}
    if isinstance(value, mirage.dtype):
        return {"dtype": DTYPES[value]}
    if isinstance(value, (mirage.DTensor, mirage.STensor)) and value.tensor is not None:
        shape = [value.dim(axis) for axis in range(value.num_dims)]
        dtype = DTYPES.get(value.dtype, "")  # Types that Mirage cannot represent come back as None.
        return {"tensor": value.tensor.value, "shape": shape, "dtype": dtype}
    inner = getattr(value, "cygraph", value)
    if isinstance(inner, (mirage.CyKNGraph, mirage.CyTBGraph)):
        graphs[id(inner)] = inner
        return {"inner" if inner is value else "graph": id(inner)}
    return {"opaque": type(value).__name__}


def arguments(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        signature = inspect.signature(function)
        bound = signature.bind(*args, **kwargs).arguments
    except (TypeError, ValueError):  # The function was compiled without a signature, or is called wrongly.
        return {name: encode(value) for name, value in [*enumerate(args), *kwargs.items()]}  # type: ignore[misc]
    found = {}
    for name, value in bound.items():
        parameter = signature.parameters[name]
        if parameter.kind is parameter.VAR_KEYWORD:
            found.update({key: encode(each) for key, each in value.items()})
        elif parameter.default is parameter.empty or encode(value) != encode(parameter.default):
            found[name] = encode(value)
    return found


def source(value: Any) -> str:
    """An encoded value as Python. It raises KeyError for one that no line of the script has made."""
    if isinstance(value, list):
        return f"({''.join(f'{source(item)}, ' for item in value)})"
    if not isinstance(value, dict):
        return repr(value)
    if "list" in value:
        return f"[{', '.join(map(source, value['list']))}]"
    kind, key = next(iter(value.items()))
    if kind == "inner":
        return f"{names['graph', key]}.cygraph"
    return f"mirage.{key}" if kind == "dtype" else names[kind, key]


def bind(expression: str, value: Any) -> None:
    """Name the graphs and tensors in an encoded result."""
    items = value.get("list") if isinstance(value, dict) else value
    if isinstance(items, list):
        for at, item in enumerate(items):
            bind(f"{expression}[{at}]", item)
    elif isinstance(value, dict):
        names.setdefault(next(iter(value.items())), expression)


@functools.lru_cache(maxsize=None)
def script() -> Call:
    return Call(MIRAGE, lambda error: [Program("\n".join(lines))])


@contextlib.contextmanager
def under_way(line: str) -> Iterator[None]:
    lines.append(line)
    script().begin_with(line)
    try:
        with Call(MIRAGE, script().write):
            yield
    except BaseException:
        lines.remove(line)
        script().discard()
        raise
    finally:
        script().end()


def recorded(name: str, function: Any, method: bool) -> Any:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        serial, line, is_nested = next(serials), "", current() is not None
        with guarded():
            given = arguments(function, args, kwargs)
            receiver = given.pop(next(iter(given))).get("graph") if method else None
            Began(serial, name, receiver, json.dumps(given), is_nested).tell()
        with contextlib.suppress(Exception):  # A call on torch's tensors, for one, cannot be written.
            written = [*map(source, map(encode, args)), *(f"{k}={source(encode(v))}" for k, v in kwargs.items())]
            line = "" if is_nested else f"{written.pop(0) if method else 'mirage'}.{name}({', '.join(written)})"
        with under_way(f"v{serial} = {line}") if line else Call(MIRAGE):
            result = function(*args, **kwargs)
        with guarded():
            Returned(serial, json.dumps(made := encode(result))).tell()
            if line:
                bind(f"v{serial}", made)
        return result

    return wrapper


def install() -> None:
    if not is_recording():
        return
    for builder in (mirage.KNGraph, mirage.TBGraph):
        for name, function in list(vars(builder).items()):
            if inspect.isfunction(function) and (name == "__call__" or not name.startswith("_")):
                setattr(builder, name, recorded(name, function, method=True))
    for name, function in list(vars(mirage).items()):
        if callable(function) and name.startswith(("new_", "generate_", "search")):
            wrapper = recorded(name, function, method=False)
            for module in (mirage, mirage.core, mirage.kernel):
                if getattr(module, name, None) is function:
                    setattr(module, name, wrapper)
