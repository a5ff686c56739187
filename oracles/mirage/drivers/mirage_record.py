"""mirage_record.py SCRIPT|-m MODULE [ARGUMENT...]: run it, and write each call of Mirage's builders to `calls`.

A line is written as a call starts and another as it returns, so an abort leaves the failing call open at the end.
"""

from __future__ import annotations

import functools
import inspect
import itertools
import json
import math
import numbers
import os
import runpy
import sys
from typing import Any

import mirage

LOG = os.open("calls", os.O_WRONLY | os.O_CREAT | os.O_APPEND)
DTYPES = {value: name for name, value in vars(mirage).items() if type(value) is mirage.dtype}
serials = itertools.count()
graphs: dict[int, Any] = {}  # The graphs are kept alive, so that no id is used twice.
under_way: list[int] = []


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


def write(**entry: Any) -> None:
    os.write(LOG, json.dumps(entry).encode() + b"\n")


def recorded(name: str, function: Any, method: bool) -> Any:
    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        serial, given = next(serials), arguments(function, args, kwargs)
        receiver = given.pop(next(iter(given))).get("graph") if method else None
        write(call=serial, name=name, receiver=receiver, arguments=given, nested=bool(under_way))
        under_way.append(serial)
        try:
            result = function(*args, **kwargs)
        finally:
            under_way.pop()
        write(call=serial, result=encode(result))
        return result

    return wrapper


def install() -> None:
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


if __name__ == "__main__":
    install()
    if sys.argv[1] == "-m":
        del sys.argv[:2]
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        del sys.argv[0]
        sys.path[0] = os.path.dirname(os.path.abspath(sys.argv[0]))
        runpy.run_path(sys.argv[0], run_name="__main__")
