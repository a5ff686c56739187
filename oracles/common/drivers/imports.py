"""Installs a toolchain's hooks when the program imports that toolchain, and no sooner.

Every Python process of a job loads this file, so it imports nothing that Python has not loaded already.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

PACKAGE = "reducer_probe"
TRIGGERS = (
    "on_import"  # In this folder, a file that is named after a toolchain's package names the module of its hooks.
)
SPOOL = "REDUCER_SPOOL"
_waiting: dict[str, list[Callable[[Any], object]]] = {}


def on_import(name: str, hook: Callable[[Any], object]) -> None:
    """Call `hook` with the module of this name, once it has been imported."""
    if name in sys.modules:
        _call(hook, sys.modules[name])
    else:
        _waiting.setdefault(name, []).append(hook)


def _call(hook: Callable[[Any], object], module: Any) -> None:
    from .hooks import guarded

    with guarded():
        hook(module)


class _Finder:
    """It leaves the finding to the others, and only adds a step to the loading."""

    def find_spec(self, name: str, *more: Any) -> Any:
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec: Any = next(filter(None, (each.find_spec(name, *more) for each in others if name in _waiting)), None)
        if spec and hasattr(spec.loader, "exec_module"):
            execute = spec.loader.exec_module

            def execute_and_hook(module: Any) -> None:
                execute(module)
                for hook in _waiting.pop(module.__name__, ()):
                    _call(hook, module)

            spec.loader.exec_module = execute_and_hook
        return spec


def install() -> None:
    if any(isinstance(each, _Finder) for each in sys.meta_path):
        return
    if SPOOL in os.environ:  # The program may change its folder later.
        os.environ[SPOOL] = os.path.abspath(os.environ[SPOOL])
    sys.meta_path.insert(0, _Finder())
    folder = os.path.join(sys.modules[PACKAGE].__path__[0], TRIGGERS)
    for package in os.listdir(folder) if os.path.isdir(folder) else ():

        def install_hooks(_: Any, path: str = os.path.join(folder, package)) -> None:
            with open(path, encoding="utf-8") as file:
                __import__(f"{PACKAGE}.{file.read()}", fromlist=["install"]).install()

        on_import(package, install_hooks)
