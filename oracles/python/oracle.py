"""Any Python script, notebook or project. The oracles for the compilers that Python drives build on this one.

The input's first run is watched. If a compiler fails in it, the hooks record that one call, and the recording takes
the input's place. Only where no recording fails alike is the user's own program edited.
"""

import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from importlib.metadata import entry_points
from pathlib import PurePosixPath
from textwrap import shorten
from typing import Any, ClassVar

from reducer.contracts import (
    INPUT,
    PYTHON,
    Alternative,
    Case,
    Command,
    Constraint,
    Findings,
    Job,
    Lowered,
    Observation,
    Oracle,
    Plan,
    Program,
    ReducerError,
    Request,
    Rerun,
    Run,
    Signature,
    Text,
    Warm,
    matches,
)
from reducer.contracts.recording import Recording, recordings, replayed
from reducer.contracts.tracing import ScriptFacts, Trace

from ..common import gpu
from ..common.command import CommandOracle, starts_python
from ..common.drivers.hooks import Cut, Gpu, HookFault, Reached, Used, Watch
from ..common.drivers.measures import Measured
from ..ptxas.lowering import to_ptx
from .comparisons import difference_in, is_wrong
from .drivers.graphs import REAL_VALUES
from .drivers.records import MAKES_NONFINITE, NOT_FINITE, Check, Checked, Compare, Escaped
from .probe import Probe
from .programs import imports, is_recording, mentions, recorded_facts, sources
from .trace import trace_of

# Importing these opens a window, prints, or starts a device or threads, none of which a fork keeps.
_NOT_PRELOADED = {"pycuda", "jax", "tensorflow", "mpi4py"}
_FOR_THE_PROBE = "import ast, dataclasses, hashlib, json, mmap, shutil, tempfile, traceback"
MOST_PRELOADED = 40  # A large project names hundreds of packages that one test never loads.
ALLOCATOR_SLACK = 1.25  # The memory that torch reserves on a card varies with its rounding.


@dataclass(frozen=True, kw_only=True)
class Facts(ScriptFacts):
    probe: Probe  # It runs a candidate to its end, whereas the plan's own job takes shortcuts.
    watched: Run  # This is a watched run of the plan's first case.
    findings: Findings


class PythonOracle(CommandOracle):
    milestones: ClassVar[tuple[str, ...]] = ()  # The back end's hooks report these as a compilation goes on.
    trivial: ClassVar[str] = ""  # This script reaches the compiler, and is healthy.
    warm_up: ClassVar[tuple[str, ...]] = ()  # Statements for the fork server, which skips any that raises.
    # Many imports ask torch whether there is a GPU. Its usual way starts the driver, which no fork can then use.
    warm_env: ClassVar[Mapping[str, str]] = {"PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
    without_gpu: ClassVar[str] = "shrink it where there is one. For Triton, --target cuda:90 will do"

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
            inherited = [os.path.abspath(path) for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path]
            own = ["repro", "repro/src"] if any(name.startswith("repro/src/") for name in program.files) else ["repro"]
            env["PYTHONPATH"] = os.pathsep.join([*own, *inherited])
        return Command(words, env)

    def script_command(self, command: Command) -> Command:
        env = {name: value for name, value in command.env.items() if name != "PYTHONPATH"}
        return replace(command, words=(PYTHON, INPUT), env=env)

    def preload(self, case: Case[Any]) -> Iterable[str]:
        """Whole packages only: a submodule imported here would hide from a candidate that it lacks that import."""
        local = {part.removesuffix(".py") for name in case.program.files for part in PurePosixPath(name).parts}
        words = case.command.words
        runner = [words[words.index("-m") + 1].partition(".")[0]] if "-m" in words[:-1] else []
        wanted = dict.fromkeys([*runner, *imports(case.program)])
        barred = local | _NOT_PRELOADED | sys.stdlib_module_names
        if gpu.is_present() or self.request.options.target:  # A kernel library asks about the GPU as it is imported.
            barred |= wanted.keys() - {"numpy", "torch", "cuda", *self.backend.packages, *runner}
        return sorted([name for name in wanted if name not in barred][:MOST_PRELOADED])

    def probe(self, case: Case[Any], python: str | None = None) -> Probe:
        """The way to run this case, and those that are made from it."""
        # Frozen objects are left alone by the collector, so a fork does not copy their pages.
        steps = [
            *(f"import {name}" for name in self.preload(case)),
            *self.warm_up,
            _FOR_THE_PROBE,
            "import gc; gc.freeze()",
        ]
        return Probe(partial(self.plain_job, python=python), warm_after(steps), self.backend.hooks(), self.warm_env)

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        return self.probe(case, python)(case)

    def watched_job(self, case: Case[Any]) -> Job:
        if case.command.wrapper:
            return self.plain_job(case)
        probe = self.watching(case)
        if is_recording(
            case.program
        ):  # It is small enough to be watched closely, and does nothing that a fork changes.
            probe = replace(probe, warm=replace(probe.warm, faithful=True)).having(Watch(True, before_each_call=True))
        return probe(case)

    def watching(self, case: Case[Any]) -> Probe:
        return watching(self.probe(case))

    def ask(self, job: Job) -> Run:
        """Run a job whose answer the diagnosis and the plan both need."""
        return self.run(replace(job, cached=True))

    def watched(self, first: Observation) -> Run:
        """A watched run of this case. The first run is none if it was under a criterion's script, or had to be cold."""
        case, probe = unwrapped(first.case), self.watching(first.case)
        if first.case.command.wrapper:
            return self.ask(probe(case))
        if Watch.last_in(first.run.records) or not starts_python(case.command):
            return first.run
        return self.ask(probe.cold(case))

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        if found and found.is_own_check and found.message == NOT_FINITE:
            return replace(found, kind="nonfinite", summary=MAKES_NONFINITE)
        return found

    def diagnose(self, first: Observation, rerun: Rerun) -> Observation:
        if is_recording(first.case.program) or (first.signature and gpu.is_missed(first.signature)):
            return first
        watched = self.watched(first)
        found = self._worth_replaying(first, watched)
        if seen := self.recorded(first, found, rerun):
            return seen
        if (found and first.run.ended_by_signal) or (first.signature and gpu.is_fault(first.signature)):
            closely = self.watching(first.case).having(Watch(before_each_call=True))
            if seen := self.recorded(first, self._worth_replaying(first, self.run(closely(first.case))), rerun):
                return seen
        other = self._better_back_end(watched)
        return rerun.by(other) if other else first

    def may_replace(self, first: Observation) -> bool:
        """A criterion's script is written for the user's own program, and so is a command that must stay."""
        keeps_command = self.request.options.keep_command and self.request.words not in ((), (PYTHON, INPUT))
        return not keeps_command and not first.case.command.wrapper

    def recorded(self, first: Observation, found: Sequence[Recording], rerun: Rerun) -> Observation | None:
        """The first of these recordings that fails alike, in the input's place."""

        def instead(program: Lowered) -> Observation:
            env = {name: value for name, value in program.env.items() if name not in self.warm_env}
            return rerun.instead(replace(program, env=env))

        for seen in replayed(found if self.may_replace(first) else (), instead):
            if not self._is_as_valid(seen, first):
                continue
            if first.signature and matches(first.signature, seen.signature, "release"):
                return seen
            if not first.signature:
                return replace(seen, notes=(*seen.notes, "The input ends well, but a call in it goes wrong."))
            if not _is_a_compilers(first, self.watched(first)):
                ending = shorten((first.run.failure or first.signature).summary, 90)
                note = f"The input ends with `{ending}`, but a call in it went wrong before that."
                return replace(seen, notes=(*seen.notes, f"{note} To shrink the later failure, name it with --match."))
        return None

    def _is_as_valid(self, recording: Observation, first: Observation) -> bool:
        """Controls are tried on the recording, so one that only the input passes would be lost."""
        return True

    def _worth_replaying(self, first: Observation, watched: Run) -> list[Recording]:
        """A script that itself fails in a compiler is shrunk as Python, and its IR only afterwards."""
        named, as_python = self.request.options.oracle, _is_a_compilers(first, watched)

        def suits(program: Lowered) -> bool:
            return named in (None, program.options["oracle"]) and (program.name.endswith(".py") or not as_python)

        found = (each for each in recordings(watched.files) if first.signature or is_wrong(each, first.run))
        suiting = (replace(each, programs=tuple(filter(suits, each.programs))) for each in found)
        kept = (each for each in suiting if each.programs)
        return sorted(kept, key=lambda each: each.is_suspect or not each.is_shown_by(first.run))

    def _better_back_end(self, watched: Run) -> str | None:
        """A script's own imports are only a guess. The compiler that it fails in, or else one that it used, decides."""
        options = self.request.options
        kinds = {name: kind for name, kind in _back_ends().items() if not options.target or "target" in kind.flags}
        failed_in = (name for file in _files(watched) for name, kind in kinds.items() if _is_of(kind, file))
        used = [each.oracle for each in Used.all_in(watched.records) if each.oracle in kinds]
        is_used = any(isinstance(self, kinds[name]) for name in used)
        chosen = next(failed_in, None) or (used[0] if used and not is_used else None)
        return None if isinstance(options.oracle, str) or not chosen or isinstance(self, kinds[chosen]) else chosen

    def plan(self, first: Observation) -> Plan[Facts]:
        plan = super().plan(first)
        case, signature = first.case, plan.target
        if gpu.is_missed(signature):
            raise ReducerError(f"{gpu.NEEDED}; {self.without_gpu}.")
        if "pytest" in case.command.words and first.run.status in (4, 5):
            raise ReducerError(f"pytest ran no test ({signature.summary}); check the path and `-k` in the command.")
        watched, probe = self.watched(first), self.probe(case)
        if signature.raised in ("SyntaxError", "IndentationError") and self._cannot_parse(case):
            raise ReducerError(f"{self.request.python} cannot parse the input ({signature.summary}); mend that first.")
        faults = HookFault.all_in(watched.records)
        note = "Some hooks into the compiler do not fit this release, which cost speed and may have cost size"
        findings = Findings(facts=recorded_facts(case.program), notes=(f"{note} ({faults[0].why}).",) if faults else ())
        in_compiler = self._is_in_compiler(signature, watched)
        # A candidate that gets past the point where the input failed will pass, and the rest is the slow part.
        unreached = tuple(name for name in self.milestones if Reached(name) not in Reached.all_in(watched.records))
        may_cut = unreached and not faults and starts_python(case.command) and self.fails_alike(plan, watched)
        return replace(
            plan,
            facts=Facts(fails_in_compiler=in_compiler, probe=probe, watched=watched, findings=findings),
            job=probe.having(Cut(unreached)) if may_cut else probe,
            constraints_if_weak=Constraint.NOTHING if in_compiler else Constraint.MEANING,
            workers=_gpu_workers(watched),
        )

    def fails_alike(self, plan: Plan[Any], run: Run) -> bool:
        return matches(self.read(plan.first.run, plan.first.run.failure) or plan.target, self.read(run, run.failure))

    def _cannot_parse(self, case: Case[Any]) -> bool:
        """The program may as well generate code that does not compile, which is a failure like any other."""
        check = "import sys\nfor name in sys.argv[1:]: compile(open(name, 'rb').read(), name, 'exec')"
        names = [name for name in case.program.files if name == case.program.name]
        return not self.run(Job((self.request.python, "-c", check, *names), case.program.files, counted=False)).ok

    def _is_in_compiler(self, signature: Signature, watched: Run) -> bool:
        if signature.kind in ("hang", "mismatch", "memory") or signature.is_own_check or gpu.is_fault(signature):
            return False
        return any(_is_of(type(self), file) for file in (*_files(watched), signature.origin)) or is_compiling(watched)

    def canary(self, case: Case[Any]) -> Case[Any] | None:
        return (
            case.with_program(Text(self.trivial, ".py")) if self.trivial and case.program.name == "repro.py" else None
        )

    def trace(self, case: Case[Any], plan: Plan[Facts]) -> Trace:
        if not starts_python(unwrapped(case).command):
            return Trace()
        watched = plan.facts.watched
        watch, dies = Watch.last_in(watched.records), watched.ended_by_signal
        if case is plan.first.case and watch and (watch.dies or not dies):
            return trace_of(watched)
        return trace_of(self.run(watching(plan.facts.probe, Watch(dies))(unwrapped(case))))

    def settle(self, case: Case[Any], plan: Plan[Facts]) -> Plan[Facts]:
        """Deleting a part of either side of a check keeps it failing, so both sides must keep their values."""
        assert isinstance(plan.job, Probe)
        is_due = plan.target.is_own_check and starts_python(case.command) and not plan.facts.protected
        values = self.checked_values(plan.facts.probe, case) if is_due else None
        return replace(plan, job=plan.job.having(Check(values))) if values else plan

    def checked_values(self, probe: Probe, case: Case[Any]) -> tuple[Any, ...] | None:
        """The values that the program's failing check compares, if they are the same in every run."""
        seen = Checked.last_in(self.run(probe.having(Check())(case)).records)
        return seen.values if seen and not self.run(probe.having(Check(seen.values))(case)).ok else None

    def findings(self, case: Case[Any], plan: Plan[Facts]) -> Findings:
        usual, first = plan.facts.findings, plan.first
        if not mentions(case.program, b".load("):
            usual = replace(usual, facts=tuple(fact for fact in usual.facts if fact != REAL_VALUES))
        if gpu.is_fault(plan.target) and (tool := self.request.which(gpu.SANITIZER)):
            job = self.plain_job(unwrapped(case))
            run = self.run(replace(job, argv=(tool, *job.argv), env={**job.env, **gpu.EXACT_ALLOCATIONS}))
            return replace(usual, facts=(*usual.facts, *gpu.sanitizer_finding(run.output)))
        if difference_in(plan.facts.watched) and not first.case.command.wrapper:
            compare = replace(Compare.last_in(plan.facts.watched.records) or Compare(), measures=True)
            measured = Measured.last_in(self.run(plan.facts.probe.having(compare)(case)).records)
            return replace(usual, values=measured.text if measured else "")
        return usual

    def as_users_own(self, plan: Plan[Facts], reference: str) -> Plan[Facts]:
        """The plan for a NaN that no compiler is to blame for."""
        fault = f"The op makes this value {reference} too, so the compiler is not the cause."
        facts = replace(plan.facts, findings=replace(plan.facts.findings, user_fault=fault))
        return replace(plan, facts=facts, constraints=Constraint.MEANING, tracker=None)

    def lower(self, case: Case[Any], plan: Plan[Facts]) -> Lowered | None:
        """The IR on which the compiler fails, which the hooks record beside the Python."""
        if not _ir_in(plan.facts.watched):
            return to_ptx(self, case, plan)
        found = _ir_in(self.run(watching(plan.facts.probe)(unwrapped(case))))
        return found and replace(found, env=case.command.env)

    def varied(self, name: str, change: Callable[[Case[Any]], Case[Any]]) -> Alternative:
        return Alternative(name, lambda case: self.job(change(case)))


def watching(probe: Probe, watch: Watch | None = None) -> Probe:
    """Any compiler may turn out to be the one that fails, so a watched run has the hooks of all of them."""
    files = {name: data for kind in _oracles().values() for name, data in kind.backend.hooks().items()}
    return replace(probe, files={**probe.files, **files}).having(watch or Watch())


def with_variables(**variables: str) -> Callable[[Case[Any]], Case[Any]]:
    return lambda case: case.with_command(env={**case.command.env, **variables})


def unwrapped(case: Case[Any]) -> Case[Any]:
    """Without the script of a criterion such as `--test`, through which nothing can be traced."""
    return case.with_command(wrapper=()) if case.command.wrapper else case


def is_compiling(run: Run) -> bool:
    last = Reached.last_in(run.records)
    return last is not None and last.milestone != "compiled"


def warm_after(steps: Iterable[str]) -> Warm:
    """A fork server that runs these statements first, and skips any that raises."""
    return Warm("".join(f"try: {step}\nexcept BaseException: pass\n" for step in steps))


def _is_a_compilers(first: Observation, watched: Run) -> bool:
    """Whether the input's own failure is the one to shrink, and so no echo of an earlier one."""
    if first.run.ended_by_signal or (first.signature and first.signature.kind == "custom"):
        return True
    return any(_is_of(kind, file) for file in _files(watched) for kind in _back_ends().values())


def _ir_in(run: Run) -> Lowered | None:
    programs = (program for each in recordings(run.files) if each.is_shown_by(run) for program in each.programs)
    return next((each for each in programs if not each.name.endswith(".py")), None)


def _files(watched: Run) -> tuple[str, ...]:
    escaped = Escaped.last_in(watched.records)
    return escaped.files if escaped else ()


def _is_of(kind: type[Oracle], file: str) -> bool:
    return any(f"/{package}/" in file for package in kind.backend.packages)


def _gpu_workers(watched: Run) -> int | None:
    """How many runs fit into the card's memory, each with its context and a spare one for the driver."""
    used = Gpu.last_in(watched.records)
    if not used or not used.peak:
        return None
    return max(1, int(used.total / (ALLOCATOR_SLACK * used.peak + 2 * gpu.CONTEXT_BYTES)))


@cache
def _oracles() -> dict[str, type[Oracle]]:
    found = {}
    for entry in entry_points(group="reducer.oracles"):
        with suppress(Exception):  # The core reports a plug-in that does not load.
            found[entry.name] = entry.load()
    return found


def _back_ends() -> dict[str, type[Oracle]]:
    """The installed oracles for compilers of Python programs, by name."""
    return {name: kind for name, kind in _oracles().items() if issubclass(kind, PythonOracle) and kind.backend.packages}
