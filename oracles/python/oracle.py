"""Any Python script, notebook or project. The oracles for Triton, CuTe DSL and torch.compile build on this one."""

import json
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib.metadata import entry_points
from pathlib import PurePosixPath
from typing import Any, ClassVar

from reducer.contracts import (
    INPUT,
    PYTHON,
    Case,
    Command,
    Findings,
    Job,
    Lowered,
    Plan,
    Program,
    ReducerError,
    Request,
    Run,
    Runner,
    Signature,
    TextProgram,
    Warm,
    mask,
)
from reducer.contracts.tracing import Call, Part, Trace

from ..common import drivers, gpu
from ..common.command import CommandOracle, imported_packages, starts_python
from ..common.legacy import Restart
from . import journal

PACKAGE = "reducer_probe"
# Importing these opens a window, prints, or starts a device or threads, none of which a fork keeps.
_NOT_PRELOADED = {"__future__", "antigravity", "this", "tkinter", "turtle", "pycuda", "jax", "tensorflow", "mpi4py"}
MOST_PRELOADED = 40  # A large project names hundreds of packages that one test never loads.
_DRIVERS = ("probe", "probe_tracer", "probe_values", "probe_source", "probe_lifting", "probe_checks")


def sources(program: Program) -> list[bytes]:
    return [data for name, data in program.files.items() if name.endswith(".py") and isinstance(data, bytes)]


def imports(program: Program) -> list[str]:
    return imported_packages(sources(program))


class _Written(TextProgram):
    name, units, text = "repro.py", 0, ""

    def __init__(self, text: str) -> None:
        self.text = text


class PythonOracle(CommandOracle):
    hooks: ClassVar[tuple[str, ...]] = ()  # The back end's modules of the probe, which installs the first.
    milestones: ClassVar[tuple[str, ...]] = ()  # What those hooks report as a compilation goes on, in order.
    # Functions, each as `path/file.py:name`, whose call shows that a program uses this back end.
    entries: ClassVar[tuple[str, ...]] = ()
    # A result may import these packages and those of the back end. The code of any other is lifted out of it.
    runtime: ClassVar[tuple[str, ...]] = ("numpy", "torch")
    warm_up: ClassVar[tuple[str, ...]] = ()  # Statements for the fork server, which skips any that raises.
    # Many imports ask torch whether there is a GPU. Its usual way starts the driver, which no fork can then use.
    warm_env: ClassVar[Mapping[str, str]] = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}

    def __init__(self, request: Request, run: Runner) -> None:
        super().__init__(request, run)
        self._toolchain = (*self.runtime, *self.backend.packages)
        self.always: dict[str, Any] = {"toolchain": self._toolchain}  # The probe gets these settings in every run.
        self.first: journal.Journal | None = None  # What the input's first run showed, if this oracle watched it.
        self._watched = ""  # The digest of that input.
        self._origin = ""
        self._misfit = ""  # Why the back end's hooks could not be installed, or failed as they ran.
        self._in_compiler = False
        self.strict: dict[str, Any] = {}  # The probe gets these settings for each candidate, to refuse false ones.
        self._warm: Warm | None = None
        self._cut: str | None = None
        self._last_words = ""
        self._is_own_check = False
        names = (*(f"python/{name}" for name in _DRIVERS), *self.hooks)
        # The folders are laid out as in the source, so that the relative imports between the drivers hold.
        self._probe = {f"{PACKAGE}/{name.replace('/', '/drivers/')}.py": drivers.source(f"{name}.py") for name in names}

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 5 if sources(program) else 0

    def command(self, program: Program) -> Command:
        words, env = self.request.words, self.environment()
        if program.name != "repro":
            words = words or (PYTHON, INPUT)
        elif not words:
            raise ReducerError("Give the command that fails after `--`, such as: -- python -m pytest {}/tests")
        else:  # The copy must come before any installed version of the same package.
            nested = any(name.startswith("repro/src/") for name in program.files)
            env["PYTHONPATH"] = os.pathsep.join(["repro", *["repro/src"] * nested, *_inherited_paths()])
        return Command(words, env)

    def wants_gpu(self, case: Case[Any]) -> bool:
        """Whether the program uses a GPU: by its text at first, and then by what its first run did."""
        if self.first and (self.first.every("gpu") or self.first.every("escaped")):
            return bool(self.first.every("gpu"))
        return any(map(gpu.is_named, sources(case.program)))

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        # A candidate that gets past the point where the input failed will pass, and the rest is the dear part.
        return self.probed(case, {} if python else {"cut": self._cut, **self.strict}, python=python)

    def first_job(self, case: Case[Any]) -> Job:
        """Watching the first run saves a second run of the whole input."""
        if not sources(case.program) or not starts_python(case.command):
            return self.job(case)
        self._watched, entries = case.digest, dict[str, list[tuple[str, str]]]()
        for name, kind in _back_ends().items():
            for file, _, function in (entry.rpartition(":") for entry in kind.entries):
                entries.setdefault(function, []).append((file, name))
        return self.probed(case, {"trace": True, "entries": entries})

    def reconsider(self, case: Case[Any], signature: Signature | None, run: Run) -> Restart | None:
        """A script's own imports are only a guess. The compiler that it fails in, or else one that it used, decides."""
        options, seen = self.request.options, journal.Journal(run)
        kinds = {name: kind for name, kind in _back_ends().items() if not options.target or "target" in kind.flags}
        failed_in = (
            name
            for file in seen.failing_files()
            for name, kind in kinds.items()
            if any(f"/{package}/" in file for package in kind.backend.packages)
        )
        used = [name for (name,) in seen.every("used") if name in kinds]
        is_used = any(isinstance(self, kinds[name]) for name in used)
        chosen = next(failed_in, None) or (used[0] if used and not is_used else None)
        if isinstance(options.oracle, str) or not chosen or isinstance(self, kinds[chosen]):
            return None
        return None if signature and gpu.is_missed(signature) else Restart(oracle=chosen)

    def probed(
        self, case: Case[Any], settings: Mapping[str, Any], env: Mapping[str, str] = {}, python: str | None = None
    ) -> Job:
        """A warm run under the probe; a plain one where the command is not Python's own."""
        job = self.plain_job(case, python)
        if not starts_python(case.command):
            return replace(job, env={**job.env, **env})
        self._warm = self._warm or self._server(case)
        options = json.dumps({"backend": next(iter(self.hooks), None), **self.always, **settings})
        argv = (job.argv[0], "-m", f"{PACKAGE}.python.drivers.probe", options, *job.argv[1:])
        files, variables = {**job.files, **self._probe}, {**job.env, **self.warm_env, **env}
        return replace(job, argv=argv, files=files, env=variables, warm=self._warm, collect=(journal.FILE,))

    def watch(self, case: Case[Any], **settings: Any) -> journal.Journal:
        return journal.Journal(self.run(self.probed(case, {"trace": True, **settings})))

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        super().begin(case, signature, run)
        if gpu.is_missed(signature):
            raise ReducerError(f"{gpu.NEEDED}; shrink it where there is one. For Triton, --target cuda:90 will do.")
        if case.digest == self._watched and journal.FILE in run.files:
            self.first = journal.Journal(run)
        self._is_own_check = signature.is_own_check
        self._in_compiler = self._is_compilers(signature)
        self._last_words = _last_words(run.output)
        self.always["dies"] = run.status > 128
        if signature.raised in ("SyntaxError", "IndentationError"):
            raise ReducerError(f"{self.request.python} cannot parse the input ({signature.summary}); mend that first.")
        if "pytest" in case.command.words and run.status in (4, 5):
            raise ReducerError(f"pytest ran no test ({signature.summary}); check the path and `-k` in the command.")

    def trace(self, case: Case[Any]) -> Trace:
        if not starts_python(case.command):
            return Trace()
        first = self.first if case.digest == self._watched else None
        seen = first if first and self.suffices(first) else self.watch(case)
        self.learn(seen)
        self._misfit = next((why for (why,) in seen.every("misfit")), self._misfit)
        # Being watched can stop a program early, and its cut would then pass every candidate.
        if self._cut and _last_words(seen.output) != self._last_words and self.run(self.job(case)).ok:
            self._cut = None
        return seen.trace()

    def suffices(self, first: journal.Journal) -> bool:
        """Whether the first run shows enough. It did not know that the program would die, and so recorded no stack."""
        return not self.always["dies"] or bool(first.trace().calls)

    def settle(self, case: Case[Any], call: Call | None) -> None:
        self._origin = call.origin if call else self._origin
        if self._is_own_check and starts_python(case.command) and "checked" not in self.strict:
            self.strict["checked"] = self.checked_values(case)

    def checked_values(self, case: Case[Any], **settings: Any) -> list[Any] | None:
        """The values that the program's failing check compares, if they are the same in every run."""
        seen = journal.Journal(self.run(self.probed(case, {**settings, "checked": True}))).every("checked")
        values: list[Any] | None = seen[0][0] if seen else None
        return values if values and not self.run(self.probed(case, {**settings, "checked": values})).ok else None

    def ends_alike(self, run: Run) -> bool:
        """Whether a run fails with the input's last words. It is a quick test of a short cut, and no verdict."""
        return not run.ok and _last_words(run.output) == self._last_words

    def script(self, like: Case[Any], text: str) -> Case[Any]:
        """A script of the probe's making, in the setting of a case."""
        return Case(_Written(text), self.script_command(like.command))

    def fails_in_compiler(self) -> bool:
        return self._in_compiler

    def _is_compilers(self, signature: Signature) -> bool:
        if signature.kind in ("hang", "mismatch", "memory") or signature.is_own_check or gpu.is_fault(signature):
            return False
        files = [*(self.first.failing_files() if self.first else ()), signature.origin]
        inside = any(f"/{package}/" in file for file in files for package in self.backend.packages)
        return inside or bool(self.first and self.first.unfinished("compiling"))

    def facts(self) -> tuple[str, ...]:
        return (f"The code was lifted out of {self._origin}, and then shrunk.",) if self._origin else ()

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        note = "The hooks into the compiler do not fit this release, which cost speed and may have cost size"
        return Findings(facts=self.facts(), notes=(f"{note} ({self._misfit}).",) if self._misfit else ())

    def lowered(self, case: Case[Any], oracle: str) -> Lowered | None:
        """The IR that the failing compilation started from, for this oracle of IR."""
        found = self.watch(case, dump=True).unfinished("ir") if starts_python(case.command) else None
        if not found:
            return None
        text, name, options = found
        settings = {key: str(value) for key, value in options["settings"].items()}
        return Lowered(name, text.encode(), {**options, "oracle": oracle, "settings": settings})

    def learn(self, seen: journal.Journal) -> None:
        reached = {name for (name,) in seen.every("reached")}
        self._cut = next((name for name in self.milestones if name not in reached), None) if seen.records else None

    def script_command(self, command: Command) -> Command:
        env = {name: value for name, value in command.env.items() if name != "PYTHONPATH"}
        return replace(command, words=(PYTHON, INPUT), env=env)

    def protected(self) -> frozenset[Part]:
        return frozenset()

    def preload(self, case: Case[Any]) -> Iterable[str]:
        """Whole packages only: a submodule imported here would hide from a candidate that it lacks that import."""
        local = {part.removesuffix(".py") for name in case.program.files for part in PurePosixPath(name).parts}
        words = case.command.words
        runner = [words[words.index("-m") + 1].partition(".")[0]] if "-m" in words[:-1] else []
        wanted, barred = dict.fromkeys([*runner, *imports(case.program)]), local | _NOT_PRELOADED
        if gpu.is_present() or self.request.options.target:  # A kernel library asks about the GPU as it is imported.
            barred |= wanted.keys() - {*sys.stdlib_module_names, *self._toolchain, *runner}
        return [name for name in wanted if name not in barred][:MOST_PRELOADED]

    def warm_up_for(self, case: Case[Any]) -> Iterable[str]:
        return self.warm_up

    def _server(self, case: Case[Any]) -> Warm:
        # Frozen objects are left alone by the collector, so a fork does not copy their pages.
        steps = [*(f"import {name}" for name in self.preload(case)), *self.warm_up_for(case), "import gc; gc.freeze()"]
        return warm_after(steps)


def warm_after(steps: Iterable[str]) -> Warm:
    """A fork server that runs these statements first, and skips any that raises."""
    return Warm("".join(f"try: {step}\nexcept BaseException: pass\n" for step in steps))


@cache
def _back_ends() -> dict[str, type[PythonOracle]]:
    """The installed oracles that hook into a compiler of Python programs, by name."""
    found = {}
    for entry in entry_points(group="reducer.oracles"):
        with suppress(Exception):  # The core reports a plug-in that does not load.
            if issubclass(kind := entry.load(), PythonOracle) and (kind.hooks or kind.entries):
                found[entry.name] = kind
    return found


def _last_words(output: str) -> str:
    return mask(output.rstrip().rpartition("\n")[2])


def _inherited_paths() -> list[str]:
    return [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
