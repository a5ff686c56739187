"""StableHLO or HLO, compiled by the XLA inside jaxlib."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, ClassVar

from reducer.contracts import (
    INPUT,
    PYTHON,
    Case,
    Command,
    Culprit,
    Findings,
    Form,
    Job,
    Oracle,
    Plan,
    Program,
    ReducerError,
    Request,
    TextProgram,
    Variant,
)
from reducer.contracts.jobs import POISONED_HEAP

from ..common import drivers
from ..common.command import CommandOracle, command_imports
from . import BACKEND

SUFFIXES = (".mlir", ".mlirbc", ".hlo")
COMPILE, COMPILE_HLO, PRINT, OUTPUT = "xla_compile.py", "xla_hlo.py", "xla_print.py", "printed.mlir"
PLATFORMS = ("cpu", "cuda", "rocm", "gpu", "tpu")
PRELOADED = ("jax", "jax.extend")  # Importing JAX starts no device and none of XLA's threads, so a fork is safe.
SHARED_GPU = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}  # Otherwise the first worker takes most of a GPU's memory.
_PASS = re.compile(r"\] +HLO pass (?!pipeline )(\S+)")
_NEIGHBOURS = ("--xla_backend_optimization_level=0", "--xla_disable_hlo_passes=fusion")


class XlaOracle(CommandOracle):
    backend = BACKEND
    flags: ClassVar[tuple[str, ...]] = ("target",)

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        if request.words:
            return 10 if program.name.endswith(SUFFIXES) and command_imports(request, "jax") else 0
        is_hlo = isinstance(program, TextProgram) and re.search(r"\b(?:stable|m)hlo\.", program.text)
        return 9 if program.name.endswith(".hlo") or (program.name.endswith(SUFFIXES) and is_hlo) else 0

    def command(self, program: Program) -> Command:
        target = platform(self.request)
        if target and self.request.words:
            raise ReducerError("Your own command chooses XLA's platform; leave out --target, or the command.")
        if self.request.words:
            return super().command(program)
        names = (COMPILE_HLO, COMPILE, PRINT) if program.name.endswith(".hlo") else (COMPILE,)
        sources = {name: drivers.source(f"jax/{name}") for name in names}
        return Command((PYTHON, names[0], INPUT, *filter(None, [target])), self.environment(), sources)

    def narrowed(self, case: Case[Any]) -> Command | None:
        """Once HLO has become StableHLO, the drivers that convert it are no longer needed."""
        if case.program.name.endswith(".hlo") or PRINT not in case.command.drivers:
            return None
        words = (PYTHON, COMPILE, *case.command.words[2:])
        return replace(case.command, words=words, drivers={COMPILE: case.command.drivers[COMPILE]})

    def preload(self, case: Case[Any]) -> Iterable[str]:
        return PRELOADED

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        job = super().job(case, python)
        return replace(
            job, env={**SHARED_GPU, **POISONED_HEAP, **job.env}, gpu=case.command.words[-1] in PLATFORMS[1:4]
        )

    def reprint(self, case: Case[Any], form: Form) -> str | None:
        words, sources = (PYTHON, PRINT, INPUT, form), {PRINT: drivers.source(f"jax/{PRINT}")}
        run = self.run(
            replace(self.job(case.with_command(words=words, drivers=sources, wrapper=())), collect=(OUTPUT,))
        )
        return run.files[OUTPUT].decode() if run.ok else None

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        signature = plan.target
        if self.reprint(case, "readable") is None:
            return Findings(False, f"This release of JAX cannot parse or verify the reproducer: {signature.summary}")
        found = None if signature.kind in ("hang", "mismatch") else self.culprit(case)
        return Findings(True, facts=(found.sentence,), culprit=found.name) if found else Findings(True)

    def culprit(self, case: Case[Any]) -> Culprit | None:
        return last_pass(self, case)

    def variants(self, case: Case[Any]) -> Iterator[Variant]:
        return flag_variants(case)


def platform(request: Request) -> str | None:
    if (target := request.options.target) and target not in PLATFORMS:
        raise ReducerError(f"For JAX and XLA, --target is one of {', '.join(PLATFORMS)}.")
    return target


def last_pass(oracle: Oracle, case: Case[Any]) -> Culprit | None:
    """XLA can log each pass as it begins, but not as it ends. The last is blamed only if leaving it out helps."""
    job = oracle.plain_job(case)
    logging = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "hlo_pass_pipeline=1"}
    if not (begun := _PASS.findall(oracle.run(replace(job, env={**job.env, **logging})).output)):
        return None
    *earlier, name = begun[-2:]
    flag = f"--xla_disable_hlo_passes={name}"
    if not oracle.run(oracle.plain_job(_with_flag(case, flag))).ok:
        return None
    sentence = f"The HLO pass that fails is {name}: the reproducer passes with XLA_FLAGS={flag}."
    return Culprit(name, earlier[0] if earlier else None, sentence)


def flag_variants(case: Case[Any]) -> Iterator[Variant]:
    return (Variant(f"XLA_FLAGS={flag}", _with_flag(case, flag)) for flag in _NEIGHBOURS)


def _with_flag(case: Case[Any], flag: str) -> Case[Any]:
    flags = f"{case.command.env.get('XLA_FLAGS', '')} {flag}".strip()
    return case.with_command(env={**case.command.env, "XLA_FLAGS": flags})
