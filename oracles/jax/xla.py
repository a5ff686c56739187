"""StableHLO or HLO, compiled by the XLA inside jaxlib."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, ClassVar

from reducer.contracts import (
    INPUT,
    PYTHON,
    Alternative,
    Case,
    Command,
    Culprit,
    Findings,
    Form,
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
    Text,
    TextProgram,
    matches,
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
_TRIVIAL = "func.func @main(%x: tensor<f32>) -> tensor<f32> {\n  return %x : tensor<f32>\n}\n"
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

    def diagnose(self, first: Observation, rerun: Rerun) -> Observation:
        """HLO is shrunk as StableHLO, which needs no drivers that convert it."""
        text = self.reprint(first.case, "readable") if first.signature and PRINT in first.case.command.drivers else None
        seen = rerun.instead(Lowered("module.mlir", text.encode())) if text else first
        return seen if first.signature and matches(first.signature, seen.signature) else first

    def preload(self, case: Case[Any]) -> Iterable[str]:
        return PRELOADED

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        job = super().job(case, python)
        return replace(
            job, env={**SHARED_GPU, **POISONED_HEAP, **job.env}, gpu=case.command.words[-1] in PLATFORMS[1:4]
        )

    def plan(self, first: Observation) -> Plan[Any]:
        plan = super().plan(first)
        if plan.target.message.startswith("The module needs "):
            raise ReducerError(f"{plan.target.message} Shrink it where there are enough, or with --target cpu.")
        return plan

    def canary(self, case: Case[Any]) -> Case[Any] | None:
        return None if case.program.name.endswith(".hlo") else case.with_program(Text(_TRIVIAL, ".mlir"))

    def reprint(self, case: Case[Any], form: Form) -> str | None:
        run = self._printed(case, form)
        return run.files[OUTPUT].decode() if run.ok else None

    def _printed(self, case: Case[Any], form: Form) -> Run:
        words, sources = (PYTHON, PRINT, INPUT, form), {PRINT: drivers.source(f"jax/{PRINT}")}
        printing = case.with_command(words=words, drivers=sources, wrapper=())
        return self.run(replace(self.job(printing), collect=(OUTPUT,)))

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        signature, printed = plan.target, self._printed(case, "readable")
        if (
            printed.timed_out or printed.accident or printed.status > 1
        ):  # A run that was cut short or that crashed says nothing of the IR.
            return Findings()
        if not printed.ok:
            return Findings(False, f"This release of JAX cannot parse or verify the reproducer: {signature.summary}")
        found = None if signature.kind in ("hang", "mismatch") else self.culprit(case)
        return Findings(True, facts=(found.sentence,), culprit=found.name) if found else Findings(True)

    def culprit(self, case: Case[Any]) -> Culprit | None:
        return last_pass(self, case)

    def workarounds(self, plan: Plan[Any]) -> Iterator[Alternative]:
        return other_flags(self)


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


def other_flags(oracle: Oracle) -> Iterator[Alternative]:
    def having(flag: str) -> Alternative:
        return Alternative(f"XLA_FLAGS={flag}", lambda case: oracle.job(_with_flag(case, flag)))

    return map(having, _NEIGHBOURS)


def _with_flag(case: Case[Any], flag: str) -> Case[Any]:
    flags = f"{case.command.env.get('XLA_FLAGS', '')} {flag}".strip()
    return case.with_command(env={**case.command.env, "XLA_FLAGS": flags})
