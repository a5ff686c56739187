"""The files that hook a back end's toolchain, laid out as in the source, so that their relative imports hold."""

import re
from collections.abc import Mapping
from functools import cache

from reducer.contracts.recording import SITE

from . import drivers
from .drivers.imports import PACKAGE, TRIGGERS

_RELATIVE_IMPORT = re.compile(rb"^ *from \.(?:\.\.(\w+)\.drivers\.)?(\w+) import ", re.MULTILINE)


@cache
def files(package: str, module: str) -> Mapping[str, bytes]:
    """When a process imports `package`, they call `install()` of the driver `module`, such as "torch/hooks"."""
    return {
        **packaged(module, "common/imports"),
        f"{PACKAGE}/{TRIGGERS}/{package}": module.replace("/", ".drivers.").encode(),
        f"{SITE}/sitecustomize.py": drivers.source("common/sitecustomize.py"),
    }


@cache
def packaged(*modules: str) -> Mapping[str, bytes]:
    """These drivers, and all that they import."""
    found, waiting = {f"{PACKAGE}/__init__.py": b""}, list(modules)
    while waiting:
        backend, _, name = waiting.pop().partition("/")
        if (path := f"{PACKAGE}/{backend}/drivers/{name}.py") not in found:
            found[path] = drivers.source(f"{backend}/{name}.py")
            imported = _RELATIVE_IMPORT.findall(found[path])
            waiting += (f"{owner.decode() or backend}/{other.decode()}" for owner, other in imported)
    return found
