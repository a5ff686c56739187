"""Any Python script, notebook or project. The oracles for Triton, CuTe DSL and torch.compile build on this one."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, ClassVar

from reducer.contracts import (
    INPUT,
    PYTHON,
    Case,
    Command,
    Job,
    Program,
    ReducerError,
    Request,
    Run,
    Runner,
    Signature,
    Warm,
    mask,
)
from reducer.contracts.tracing import Part, Trace

from ..common import drivers
from ..common.command import CommandOracle, imported_packages, starts_python
from . import journal

PACKAGE = "reducer_probe"
# Importing these opens a window, prints, or starts a device or threads, none of which a fork keeps.
_NOT_PRELOADED = {"__future__", "antigravity", "this", "tkinter", "turtle", "pycuda", "jax", "tensorflow", "mpi4py"}
MOST_PRELOADED = 40  # the most often imported; a large project names hundreds that one test never loads


def sources(program: Program) -> list[bytes]:
    return [data for name, data in program.files.items() if name.endswith(".py") and isinstance(data, bytes)]


def imports(program: Program) -> list[str]:
    return imported_packages(sources(program))


class PythonOracle(CommandOracle):
    hooks: ClassVar[tuple[str, ...]] = ()  # modules of the probe; it installs the first
    milestones: ClassVar[tuple[str, ...]] = ()  # what those hooks report as a compilation goes on, in order
    warm_up: ClassVar[tuple[str, ...]] = ()  # statements for the fork server; one that raises is skipped
    # Many imports ask torch whether there is a GPU. Its usual way starts the driver, which no fork can then use.
    warm_env: ClassVar[Mapping[str, str]] = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}

    def __init__(self, request: Request, run: Runner) -> None:
        super().__init__(request, run)
        self.always: dict[str, Any] = {}  # settings of the probe for every run
        self._warm: Warm | None = None
        self._cut: str | None = None
        self._last_words = ""
        names = ("python/probe", "python/probe_tracer", "python/probe_values", *self.hooks)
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
        else:  # the copy must come before any installed version of the same package
            nested = any(name.startswith("repro/src/") for name in program.files)
            env["PYTHONPATH"] = os.pathsep.join(["repro", *["repro/src"] * nested, *_inherited_paths()])
        return Command(words, env)

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        # A candidate that gets past the point where the input failed will pass, and the rest is the dear part.
        return self.probed(case, {"cut": self._cut} if self._cut and not python else {}, python=python)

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
        self._last_words = _last_words(run.output)
        self.always["dies"] = run.status > 128
        if signature.raised in ("SyntaxError", "IndentationError"):
            raise ReducerError(f"{self.request.python} cannot parse the input ({signature.summary}); mend that first.")
        if "pytest" in case.command.words and run.status in (4, 5):
            raise ReducerError(f"pytest ran no test ({signature.summary}); check the path and `-k` in the command.")

    def trace(self, case: Case[Any]) -> Trace:
        if not starts_python(case.command):
            return Trace()
        seen = self.watch(case)
        self.learn(seen)
        # Being watched can stop a program early, and its cut would then pass every candidate.
        if self._cut and _last_words(seen.output) != self._last_words and self.run(self.job(case)).ok:
            self._cut = None
        return seen.trace()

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
        return [name for name in wanted if name not in barred][:MOST_PRELOADED]

    def _server(self, case: Case[Any]) -> Warm:
        # Frozen objects are left alone by the collector, so a fork does not copy their pages.
        steps = [*(f"import {name}" for name in self.preload(case)), *self.warm_up, "import gc; gc.freeze()"]
        return Warm("".join(f"try: {step}\nexcept BaseException: pass\n" for step in steps))


def _last_words(output: str) -> str:
    return mask(output.rstrip().rpartition("\n")[2])


def _inherited_paths() -> list[str]:
    return [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
