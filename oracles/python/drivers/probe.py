"""Runs a script or a module as Python would, and watches it: `python -m PACKAGE.probe SETTINGS ARGUMENT...`.

SETTINGS is a JSON object. A back end's hooks read keys of their own, and these are the probe's:

    backend    The module of hooks to install.
    trace      Write the journal.
    cut        End the run as a pass at this milestone of the compiler.
    swap       Replace one integer of the script by another.
    unchecked  Pass a run that fails only the program's own check.
    seed       Seed the usual generators first.
    checked    If true, journal the values of the check that fails. If those values, pass a run whose check has others.
    then_swap  Instead, pass only a run whose check fails with those values, and which passes after this swap.
"""

from __future__ import annotations

import ast
import contextlib
import importlib
import json
import os
import runpy
import sys
from types import ModuleType
from typing import Any, Callable, Iterator

from . import probe_checks
from .probe_source import integers, swapped

JOURNAL = "reducer_journal"
STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


class Probe:
    def __init__(self, settings: dict[str, Any]) -> None:
        self.settings = settings
        self.folder = os.getcwd()
        self.tracing = bool(settings.get("trace"))
        # While a compiler traces the program, its hooks put here the source that would have it trace another call:
        # a `string.Template` over `$parameters`, `$call`, `$arguments` and the torch `$modules` among them, or over
        # a module's `$receiver` and `$arguments`. Several templates are tried in order.
        self.door: str | tuple[str, ...] | None = None
        self.on_failed_check: Callable[[Any, Any], None] = lambda frame, check: None
        writes = self.tracing or settings.get("checked") is True
        self._journal = os.open(JOURNAL, os.O_WRONLY | os.O_CREAT | os.O_APPEND) if writes else None

    def write(self, kind: str, *fields: object) -> None:
        """A record is written at once and unbuffered, because the run may end in an abort."""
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


def run_script(path: str, swap: list[int] | None) -> None:
    """Unlike `runpy`, this leaves the script in place as `__main__`, so that its code can be lifted after it fails."""
    with open(path, "rb") as file:
        code: Any = file.read()
    if swap:
        if all(node.value != swap[0] for node in integers(ast.parse(code))):
            sys.exit(f"The program has no {swap[0]}.")
        code = swapped(ast.parse(code), *swap)
    script = sys.modules["__main__"] = ModuleType("__main__")
    script.__file__ = path
    exec(compile(code, path, "exec", dont_inherit=True), vars(script))


def run(probe: Probe, words: list[str], swap: list[int] | None = None) -> None:
    # The fork server read a relative PYTHONPATH in another folder.
    paths = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
    if words[0] == "-m":
        sys.argv, sys.path[1:1] = words[1:], paths
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
        return
    script = os.path.abspath(words[0])
    sys.argv, sys.path[:1] = words, [os.path.dirname(script), *paths]
    run_script(script, swap or probe.settings.get("swap"))


def run_checked(probe: Probe, words: list[str]) -> None:
    settings, wanted = probe.settings, probe.settings.get("checked")
    try:
        run(probe, words)
    except (Exception, SystemExit) as error:
        check = probe_checks.failed_check(probe, error)
        if check:
            probe.on_failed_check(*check)
        if check and settings.get("unchecked"):
            return
        values = probe_checks.fingerprint(*check) if check and wanted else None
        probe.write("checked", values)
        is_kept = values and isinstance(wanted, list) and probe_checks.alike(wanted, values)
        if is_kept and settings.get("then_swap"):
            probe_checks.seed()
            return run(probe, words, settings["then_swap"])
        if is_kept or not isinstance(wanted, list) or not check:
            raise
    if settings.get("then_swap"):
        sys.exit("The check does not fail with the input's values.")


def main() -> None:
    probe = Probe(json.loads(sys.argv[1]))
    if probe.settings.get("backend"):
        hooks = probe.settings["backend"].replace("/", ".drivers.")
        try:
            importlib.import_module(f"...{hooks}", __package__).install(probe)
        except Exception as error:  # The program runs unwatched. It reports a missing toolchain itself.
            probe.write("misfit", f"{type(error).__name__}: {error}")
    if probe.settings.get("seed") or probe.settings.get("checked"):
        probe_checks.seed()
    if probe.tracing:
        importlib.import_module(f"{__package__}.probe_tracer").Tracer(probe).start()
    run_checked(probe, sys.argv[2:])


if __name__ == "__main__":
    main()
