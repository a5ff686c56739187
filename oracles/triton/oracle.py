"""Triton kernels in Python: failures of the compiler, faults on the device, and wrong results."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from reducer.contracts import (
    Alternative,
    Case,
    Command,
    Findings,
    Job,
    Observation,
    Plan,
    Program,
    ReducerError,
    Request,
    Rerun,
    Run,
    Signature,
    matches,
)

from ..common import drivers, gpu
from ..common.command import starts_python
from ..common.drivers.hooks import Cut, Reached, Used
from ..python.drivers.records import Escaped
from ..python.oracle import Facts, PythonOracle, is_compiling, with_variables
from ..python.probe import Probe
from ..python.programs import imports, is_recording, mentions, sources
from . import BACKEND, WARM_UP, runtime, targets
from .drivers.records import NoMachineCode, StandIn, Target
from .messages import with_refused_op

NO_GPU = "no_gpu.py"
TARGETS = ("cuda:80", "cuda:89", "cuda:90", "cuda:100")
# A launch then waits for its kernel, so that a fault is raised by the launch that caused it.
_WAITING = {"CUDA_LAUNCH_BLOCKING": "1"}
_REFUSED = re.compile(
    r"(?:only supported|not supported) (?:on|in this arch)|requires? (?:\w+ ){0,3}(?:sm_?\d|capability)"
)
_TRIVIAL = """import triton
from triton.backends.compiler import GPUTarget

@triton.jit
def nothing():
    pass

try:
    triton.runtime.driver.active.get_current_target()
except Exception:  # There is no GPU, so the input too only compiles its kernels.
    triton.compile(triton.compiler.ASTSource(nothing, {}), GPUTarget("cuda", 80, 32))
else:
    nothing[1,]()
"""


class TritonOracle(PythonOracle):
    backend = BACKEND
    flags = ("target",)
    milestones = ("ttir", "ttgir", "llir", "compiled")
    trivial = _TRIVIAL
    warm_up = (
        *WARM_UP,
        "import triton.compiler.code_generator, triton.testing",
        "triton.compiler.make_backend(triton.backends.compiler.GPUTarget('cuda', 90, 32)).hash()",
        "torch.testing.assert_close(torch.ones(1), torch.ones(1))",  # Its first call imports for a second.
        # Where there is a GPU, this builds a C module and loads it. It does not start the driver.
        "from triton.backends.nvidia.driver import CudaUtils; CudaUtils()",
    )
    without_gpu = "add --target cuda:90 to compile for one without it"

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        """A target is a sign of Triton too, since the script may leave its kernels to a library."""
        return 10 if "triton" in imports(program) else 7 if request.options.target and sources(program) else 0

    def command(self, program: Program) -> Command:
        command, options = super().command(program), self.request.options
        if not options.target:
            waits = gpu.is_present() or (options.ray and any(map(gpu.is_named, sources(program))))
            return replace(command, env={**command.env, **_WAITING}) if waits else command
        if not targets.PATTERN.fullmatch(options.target):
            raise ReducerError(f"--target {options.target} names no GPU; write it as cuda:90 or hip:gfx942.")
        if not starts_python(command):
            raise ReducerError("--target needs a command that starts with `python SCRIPT` or `python -m MODULE`.")
        return _without_gpu(command, options.target)

    def script_command(self, command: Command) -> Command:
        plain, target = super().script_command(command), targets.named_in(command)
        return _without_gpu(plain, target) if target else plain

    def plain_job(self, case: Case[Any], python: str | None = None) -> Job:
        needs_gpu = any(map(gpu.is_named, sources(case.program))) and NO_GPU not in case.command.drivers
        return replace(super().plain_job(case, python), gpu=needs_gpu)

    def preload(self, case: Case[Any]) -> Iterable[str]:
        needs_torch = NO_GPU in case.command.drivers or self.plain_job(case).gpu
        return sorted({*super().preload(case), *(["torch"] if needs_torch else [])})

    def probe(self, case: Case[Any], python: str | None = None) -> Probe:
        """The probe runs the script itself, so it stands in for the GPU itself too."""
        probe, target = super().probe(case, python), targets.named_in(case.command)
        return replace(probe, skipped_words=2).having(StandIn(target)) if target else probe

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        return super().read(run, with_refused_op(found, run.output)) if found else None

    def is_crash(self, signature: Signature) -> bool:
        if "operation destroyed but still has uses" in signature.message:
            return False  # Triton aborts so as it clears up after refusing a broken candidate.
        # A mutated kernel under the interpreter writes all over its own process.
        is_stray_write = signature.kind == "signal" and not any("mlir" in each.symbol for each in signature.frames)
        return super().is_crash(signature) and not is_stray_write

    def diagnose(self, first: Observation, rerun: Rerun) -> Observation:
        guessed = "triton" not in imports(first.case.program) and not self.request.options.oracle
        if guessed and first.signature and first.signature.message.startswith("No module named 'triton'"):
            return rerun.by("cute")  # The target alone chose this back end, and it is not installed.
        failure = first.signature if NO_GPU in first.case.command.drivers else None
        is_installed = failure and failure.raised not in ("ModuleNotFoundError", "ImportError")
        if failure and is_installed and (gpu.is_missed(failure) or failure.origin.endswith(NO_GPU)):
            raise ReducerError(f"The input needs more of a GPU than --target stands in for ({failure.summary}).")
        seen = super().diagnose(first, rerun)
        if seen is first and first.signature and not is_recording(first.case.program) and self._is_wrong(first):
            alone = map(rerun.instead, runtime.guilty_kernels(self, first) if self.may_replace(first) else ())
            return next((each for each in alone if matches(first.signature, each.signature, "release")), first)
        return seen

    def _is_wrong(self, first: Observation) -> bool:
        """Whether the program's own check fails after its kernels have run."""
        case, records = first.case, self.watched(first).records
        escaped = Escaped.last_in(records)
        is_check = bool(first.signature and first.signature.is_own_check) or bool(escaped and escaped.is_check)
        return is_check and starts_python(case.command) and _runs_kernels(case) and bool(Used.last_in(records))

    def plan(self, first: Observation) -> Plan[Facts]:
        case, signature = first.case, first.signature
        assert signature
        plan = super().plan(first)
        if not _runs_kernels(case) and signature.kind == "exception" and not plan.facts.fails_in_compiler:
            raise ReducerError(
                f"The input fails outside Triton ({signature.summary}), perhaps only because no kernel runs under "
                "--target; shrink it on a GPU, or name this failure with --match. For a wrong result, set "
                "TRITON_INTERPRET=1 as well."
            )
        target, asked = Target.last_in(plan.facts.watched.records), self.request.options.target
        if asked and target and target.name != asked:
            raise ReducerError(f"The input itself compiles for {target.name}; leave out --target, or change the input.")
        if starts_python(case.command) and gpu.is_fault(signature):
            return runtime.for_fault(self, plan)
        if self._is_wrong(first):
            return runtime.for_wrong_result(self, plan)
        if target and starts_python(case.command) and is_compiling(plan.facts.watched):
            return self._for_compiler(plan, target.name)
        if target and isinstance(plan.job, Probe) and signature.raised == "OutOfResources":
            quicker = runtime.off_the_card(plan.job, target.name).having(NoMachineCode())
            if self.fails_alike(plan, self.run(quicker(case))):
                return replace(plan, job=quicker, workers=None)
        return plan

    def _for_compiler(self, plan: Plan[Facts], target: str) -> Plan[Facts]:
        case, job, reached = plan.first.case, plan.job, Reached.all_in(plan.facts.watched.records)
        assert isinstance(job, Probe)
        # The driver starts one process on a card at a time, so the search leaves the card wherever it can.
        if job(case).gpu and self.fails_alike(plan, self.run(runtime.off_the_card(job, target)(case))):
            facts = replace(plan.facts, probe=runtime.off_the_card(plan.facts.probe, target))
            plan = replace(plan, facts=facts, job=runtime.off_the_card(job, target), workers=None)
        if reached[-1].milestone not in self.milestones:  # The front end is the same for every target.
            return plan
        # What comes after the failing stage says nothing of it. The kernel may not even fit the other card.
        stage, other = self.milestones[self.milestones.index(reached[-1].milestone) + 1], targets.unlike(target)
        elsewhere = runtime.off_the_card(job, other, overrides=True).having(Cut((stage,)))
        # The front end accepted the kernel and the verifier passed its IR, since a later stage is what fails.
        facts = replace(plan.facts, findings=replace(plan.facts.findings, input_valid=True))
        control = Alternative(f"when the failing kernel is compiled for {other}", elsewhere)
        return replace(plan, facts=facts, alternatives=(control,))

    def findings(self, case: Case[Any], plan: Plan[Facts]) -> Findings:
        usual = super().findings(case, plan)
        if _REFUSED.search(plan.target.message):
            fault = "Triton refuses this feature on this target on purpose."
            return replace(usual, input_valid=False, user_fault=fault)
        if plan.target.raised == "OutOfResources":
            return replace(usual, user_fault="The kernel does not fit this GPU; try smaller tiles or fewer stages.")
        return usual

    def workarounds(self, plan: Plan[Any]) -> Iterator[Alternative]:
        if current := targets.named_in(plan.first.case.command):
            for target in (target for target in TARGETS if target != current):
                yield self.varied(f"target {current} -> {target}", partial(targets.changed, target=target))
        elif not mentions(plan.first.case.program, b"GPUTarget"):
            yield self.varied("TRITON_INTERPRET=1", with_variables(TRITON_INTERPRET="1"))


def _runs_kernels(case: Case[Any]) -> bool:
    return NO_GPU not in case.command.drivers or runtime.is_interpreted(case)


def _without_gpu(command: Command, target: str) -> Command:
    python, *rest = command.words
    files = {**command.drivers, **drivers.files(f"triton/{NO_GPU}")}
    return replace(command, words=(python, NO_GPU, target, *rest), drivers=files)
