"""Runs a script or a module as Python would, and watches it: `python -m PACKAGE.probe SETTINGS ARGUMENT...`.

SETTINGS is JSON. `backend` names the module of hooks to install; `trace` writes the journal; `cut` ends the run as a
pass at that milestone of the compiler; `swap` replaces one integer of the program's host code by another;
`unchecked` passes a run that only fails the program's own assertion.
"""

from __future__ import annotations

import ast
import contextlib
import importlib
import json
import os
import runpy
import sys
from typing import Any, Callable, Iterator

JOURNAL = "reducer_journal"
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class Probe:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.folder = os.getcwd()
        self.tracing = bool(settings.get("trace"))
        # While a compiler traces the program, its hooks put here the source that would have it trace another call:
        # a `string.Template` over `$parameters`, `$call` and `$arguments`.
        self.door: str | None = None
        self.on_failed_check: Callable[[], None] = lambda: None
        writes = self.tracing or "outputs" in settings
        self._journal = os.open(JOURNAL, os.O_WRONLY | os.O_CREAT | os.O_APPEND) if writes else None

    def write(self, kind: str, *fields: object) -> None:
        """At once and unbuffered: the run may end in an abort."""
        if self._journal is not None:
            os.write(self._journal, json.dumps([kind, *fields]).encode() + b"\n")

    def reach(self, milestone: str) -> None:
        self.write("reached", milestone)
        if milestone == self.settings.get("cut"):
            os._exit(0)

    def own_file(self, path: str) -> str | None:
        """The name of a file of the program under test."""
        name = os.path.relpath(os.path.join(self.folder, path), self.folder)
        return name if name == "repro.py" or name.startswith("repro/") else None

    def is_program(self, path: str) -> bool:
        """Whether a file belongs to the program or its libraries, and not to Python, the toolchain or a driver."""
        if not path.endswith(".py") or os.path.abspath(path).startswith(self.folder + os.sep):
            return bool(self.own_file(path))
        if path.startswith(STANDARD_LIBRARY) and "-packages" not in path:
            return False
        folders = (getattr(sys.modules.get(name), "__path__", ()) for name in self.settings.get("toolchain", ()))
        return not any(path.startswith(folder + os.sep) for each in folders for folder in each)

    @contextlib.contextmanager
    def untraced(self) -> Iterator[None]:
        """Tracing halves the speed of Python, so hooks switch it off while a compiler's back end is at work."""
        tracer = sys.gettrace()
        sys.settrace(None)
        try:
            yield
        finally:
            sys.settrace(tracer)


def run_swapped(path: str, old: int, new: int) -> None:
    with open(path, "rb") as file:
        tree = ast.parse(file.read())
    nodes = [n for n in ast.walk(tree) if isinstance(n, ast.Constant) and type(n.value) is int and n.value == old]
    if not nodes:
        sys.exit(f"the program has no {old}")
    for node in nodes:
        node.value = new
    exec(compile(tree, path, "exec"), {"__name__": "__main__", "__file__": path})


def run(probe: Probe, words: list[str]) -> None:
    # The fork server read a relative PYTHONPATH in another folder.
    paths = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    if words[0] == "-m":
        sys.argv, sys.path[1:1] = words[1:], paths
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        return
    script = os.path.abspath(words[0])
    sys.argv, sys.path[:1] = words, [os.path.dirname(script), *paths]
    if probe.settings.get("swap"):
        run_swapped(script, *probe.settings["swap"])
    else:
        runpy.run_path(script, run_name="__main__")


def main() -> None:
    probe = Probe(json.loads(sys.argv[1]))
    if probe.settings.get("backend"):
        with contextlib.suppress(ImportError):  # the program itself reports a missing toolchain
            hooks = probe.settings["backend"].replace("/", ".drivers.")
            importlib.import_module(f"...{hooks}", __package__).install(probe)
    if probe.tracing:
        importlib.import_module(f"{__package__}.probe_tracer").Tracer(probe).start()
    try:
        run(probe, sys.argv[2:])
    except AssertionError:
        if not probe.settings.get("unchecked"):
            raise
        probe.on_failed_check()


if __name__ == "__main__":
    main()
