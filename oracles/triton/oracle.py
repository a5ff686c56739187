"""Triton kernels in Python: failures of the compiler, faults on the device, and wrong results."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import takewhile
from typing import Any

from reducer.contracts import (
    Alternative,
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
    Variant,
)
from reducer.contracts.tracing import Call, Part, Trace

from ..common import drivers, gpu
from ..common.command import starts_python
from ..common.legacy import Restart
from ..python import journal
from ..python.oracle import PythonOracle, imports, sources
from . import BACKEND, WARM_UP, runtime, targets
from .messages import with_refused_op

NO_GPU = "no_gpu.py"
TARGETS = ("cuda:80", "cuda:89", "cuda:90", "cuda:100")
_INTERPRETED = {"TRITON_INTERPRET": "1"}
# A launch then waits for its kernel, so that a fault is raised by the launch that caused it.
_WAITING = {"CUDA_LAUNCH_BLOCKING": "1"}
_REFUSED = re.compile(
    r"(?:only supported|not supported) (?:on|in this arch)|requires? (?:\w+ ){0,3}(?:sm_?\d|capability)"
)


class TritonOracle(PythonOracle):
    backend = BACKEND
    flags = ("target",)
    hooks = ("triton/probe_triton", "triton/probe_flow", "triton/probe_reference", "triton/probe_cut", "triton/no_gpu")
    milestones = ("ttir", "ttgir", "llir", "binary")
    entries = ("triton/runtime/jit.py:run", "triton/runtime/interpreter.py:run", "triton/compiler/compiler.py:compile")
    warm_up = (
        *WARM_UP,
        "import triton.compiler.code_generator, triton.testing",
        "triton.compiler.make_backend(triton.backends.compiler.GPUTarget('cuda', 90, 32)).hash()",
        "torch.testing.assert_close(torch.ones(1), torch.ones(1))",  # Its first call imports for a second.
        # Where there is a GPU, this builds a C module and loads it. It does not start the driver.
        "from triton.backends.nvidia.driver import CudaUtils; CudaUtils()",
    )

    def __init__(self, request: Request, run: Runner) -> None:
        super().__init__(request, run)
        self._runtime: runtime.Safeguards | None = None  # These are for a failure that comes as a kernel runs.
        self._faulting: journal.Journal | None = None  # A run that was watched with a fault in mind.
        self._width: int | None = None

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

    def preload(self, case: Case[Any]) -> Iterable[str]:
        return [*super().preload(case), *["torch"] * (NO_GPU in case.command.drivers or self.wants_gpu(case))]

    def plain_job(self, case: Case[Any], python: str | None = None) -> Job:
        return replace(super().plain_job(case, python), gpu=self.wants_gpu(case) and NO_GPU not in case.command.drivers)

    def probed(
        self, case: Case[Any], settings: Mapping[str, Any], env: Mapping[str, str] = {}, python: str | None = None
    ) -> Job:
        if NO_GPU in case.command.drivers:  # The probe runs the script itself, so it stands in for the GPU itself too.
            first, _, target, *rest = case.command.words
            case, settings = case.with_command(words=(first, *rest)), {"stand_in": target, **settings}
        if settings.get("interprets"):  # Triton reads this variable as it is imported, so it is no mere setting.
            env = {**env, **_INTERPRETED}
        if settings.get("stand_in") and gpu.is_present():  # It means nothing here, and dropping it starts a new server.
            env = {**env, **_WAITING}
        job = super().probed(case, settings, env, python)
        return replace(job, gpu=False) if settings.get("stand_in") else job

    def watch(self, case: Case[Any], **settings: Any) -> journal.Journal:
        """Once the search for a compiler's failure has left the card, no watched run goes back to it."""
        has_left = self.strict.get("stand_in") and not self._runtime
        return super().watch(case, **(self.strict if has_left else {}), **settings)

    def guards(self, case: Case[Any]) -> Sequence[Job]:
        """The interpreter runs kernels that the compiler refuses."""
        if not self.strict.get("interprets"):
            return ()
        return [self.probed(case, {"stand_in": self.strict["stand_in"], "gpu_bytes": None, "cut": "ttgir"})]

    def reconsider(self, case: Case[Any], signature: Signature | None, run: Run) -> Restart | None:
        guessed = "triton" not in imports(case.program) and not self.request.options.oracle
        if guessed and signature and signature.message.startswith("No module named 'triton'"):
            return Restart(oracle="cute")  # The target alone chose this back end, and it is not installed.
        return super().reconsider(case, signature, run)

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        stands_in = NO_GPU in case.command.drivers
        if not stands_in and gpu.is_missed(signature):
            raise ReducerError(f"{gpu.NEEDED}; add --target cuda:90 to compile for one without it.")
        if stands_in and (gpu.is_missed(signature) or signature.origin.endswith(NO_GPU)):
            raise ReducerError(f"The input needs more of a GPU than --target stands in for ({signature.summary}).")
        super().begin(case, signature, run)
        launched = not self.first or self.first.every("used")
        is_check = launched and (signature.is_own_check or (self.first and self.first.every("check")))
        runs_kernels = not stands_in or runtime.is_interpreted(case)
        if not runs_kernels and signature.kind == "exception" and self.first and not self.fails_in_compiler():
            raise ReducerError(
                f"The input fails outside Triton ({signature.summary}), perhaps only because no kernel runs under "
                "--target; shrink it on a GPU, or name this failure with --match. For a wrong result, set "
                "TRITON_INTERPRET=1 as well."
            )
        compiled_for, asked = _last_kernel(self.first)[2], self.request.options.target
        if asked and compiled_for not in (None, asked):
            raise ReducerError(
                f"The input itself compiles for {compiled_for}; leave out --target, or change the input."
            )
        if starts_python(case.command) and gpu.is_fault(signature):
            self.always["runs"], self._faulting = True, self.watch(case, runs=True)
            self._runtime = runtime.for_fault(self, case, _last_kernel(self._faulting)[0])
        elif starts_python(case.command) and is_check and runs_kernels:
            self._runtime = runtime.for_wrong_result(self, case, signature)
            self.strict["checked"] = self._runtime.checked

    def controls(self, case: Case[Any], signature: Signature) -> Iterable[Alternative]:
        if self._runtime:
            return filter(None, [self._runtime.control])
        _, alone, target = _last_kernel(self.first)
        is_compiling = self.first and self.first.unfinished("compiling")  # A compiler that hangs is at work too.
        if not (is_compiling and alone and target and self._reached("ttir")):
            return ()

        # What comes after the failing stage says nothing of it. The kernel may not even fit the other card.
        stage = next((name for name in self.milestones if not self._reached(name)), None)

        def retargeted(each: Case[Any]) -> Job:
            # The input's other kernels could take minutes to compile, so the one that fails stands for it.
            subject = self.script(case, alone["code"]) if each.digest == case.digest else each
            return self._compiled_for(subject, targets.unlike(target), stage)

        return [Alternative(f"when the failing kernel is compiled for {targets.unlike(target)}", retargeted)]

    def trace(self, case: Case[Any]) -> Trace:
        if self._faulting:
            self.first, self._faulting = self._faulting, None
        found = super().trace(case)
        if not self._runtime or self.always.get("runs"):
            return found
        # Other calls would come with made-up values, on which a check fails for other reasons.
        return replace(found, calls=(self._runtime.cut,) if self._runtime.cut else found.calls[-1:])

    def settle(self, case: Case[Any], call: Call | None) -> None:
        super().settle(case, call)
        if self._runtime and self._runtime.cut and not call and case.digest == self._watched:
            self._runtime = self._runtime.without_cut()
        target = _last_kernel(self.first)[2]
        if not target or not self.plain_job(case).gpu or self.strict.get("stand_in"):
            return
        # The driver starts one process on a card at a time, so the search leaves the card wherever it can.
        if self._runtime:
            self.strict |= runtime.on_interpreter(self, case, self._runtime, target) if self._runtime.swap else {}
        elif self.fails_in_compiler() and self.ends_alike(self.run(self._compiled_for(case, target, self._cut))):
            self.strict.update(stand_in=target, gpu_bytes=None)

    def _compiled_for(self, case: Case[Any], target: str, cut: str | None) -> Job:
        return self.probed(case, {"stand_in": target, "retarget": True, "gpu_bytes": None, "cut": cut})

    def _reached(self, milestone: str) -> bool:
        """Whether the compilation that failed got this far."""
        since = takewhile(lambda record: record[0] != "kernel", reversed(self.first.records if self.first else ()))
        return ["reached", milestone] in since

    def read(self, run: Run, found: Signature | None) -> Signature | None:
        return with_refused_op(found, run.output) if found else None

    def is_crash(self, signature: Signature) -> bool:
        """A mutated kernel under the interpreter writes all over its own process."""
        if "operation destroyed but still has uses" in signature.message:
            return False  # Triton aborts so as it clears up after refusing a broken candidate.
        return super().is_crash(signature) and not (self._runtime and signature.kind == "signal")

    def protected(self) -> frozenset[Part]:
        return self._runtime.protected if self._runtime else frozenset()

    def learn(self, seen: journal.Journal) -> None:
        super().learn(seen)
        if used := [record for record in seen.every("gpu") if all(record)]:
            peak, total = max(used)
            self.always["gpu_bytes"] = share = peak * 5 // 4 + gpu.CONTEXT_BYTES  # The allocator's rounding varies.
            self._width = max(1, total // (share + gpu.CONTEXT_BYTES))

    def most_workers(self) -> int | None:
        if self.strict.get("stand_in"):
            return None
        if self._runtime and self._width:
            return min(self._width, self._runtime.most_workers)
        return self._width

    def findings(self, case: Case[Any], plan: Plan[Any]) -> Findings:
        signature = plan.target
        usual = super().findings(case, plan)
        if _REFUSED.search(signature.message):
            return replace(
                usual, input_valid=False, user_fault="Triton refuses this feature on this target on purpose."
            )
        if signature.raised == "OutOfResources":
            return replace(usual, user_fault="The kernel does not fit this GPU; try smaller tiles or fewer stages.")
        if self._runtime:
            own = self._runtime.findings
            return replace(own, facts=(*usual.facts, *own.facts), notes=(*usual.notes, *own.notes))
        # The front end accepted it and the verifier passed its IR, if a later stage is what fails.
        return replace(usual, input_valid=True if self._cut in self.milestones[1:] else None)

    def lower(self, case: Case[Any], plan: Plan[Any]) -> Lowered | None:
        return None if self._runtime else self.lowered(case, "triton-ir")

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        if current := targets.named_in(case.command):
            for target in (target for target in TARGETS if target != current):
                yield Variant(
                    f"target {current} -> {target}", Case(case.program, targets.changed(case.command, target))
                )
        elif not any(b"GPUTarget" in source for source in sources(case.program)):
            yield Variant("TRITON_INTERPRET=1", case.with_command(env={**case.command.env, **_INTERPRETED}))


def _without_gpu(command: Command, target: str) -> Command:
    python, *rest = command.words
    files = {**command.drivers, NO_GPU: drivers.source(f"triton/{NO_GPU}")}
    return replace(command, words=(python, NO_GPU, target, *rest), drivers=files)


def _last_kernel(seen: journal.Journal | None) -> list[Any]:
    """Its name, the fields of a `Call` that needs no other code, and its target. Each is None if it is not known."""
    return [[None, None, None], *(seen.every("kernel") if seen else ())][-1]
