"""Triton kernels in Python: failures of the compiler, faults on the device, and wrong results."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from reducer.contracts import (
    INPUT,
    PYTHON,
    Case,
    Command,
    Findings,
    Job,
    Lowered,
    Program,
    ReducerError,
    Request,
    Run,
    Runner,
    Signature,
    Variant,
)
from reducer.contracts.tracing import Part

from ..common import drivers, gpu
from ..common.command import starts_python
from ..python import journal
from ..python.oracle import PythonOracle, imports, sources
from . import BACKEND, runtime

NO_GPU = "no_gpu.py"
TARGETS = ("cuda:80", "cuda:89", "cuda:90", "cuda:100")
_TARGET = re.compile(r"cuda:\d{2,3}|hip:gfx\w+")
_REFUSED = re.compile(
    r"(?:only supported|not supported) (?:on|in this arch)|requires? (?:\w+ ){0,3}(?:sm_?\d|capability)"
)


class TritonOracle(PythonOracle):
    backend = BACKEND
    flags = ("target",)
    hooks = ("triton/probe_triton", "triton/probe_outputs")
    milestones = ("ttir", "ttgir", "llir", "binary")
    entries = ("triton/runtime/jit.py:run", "triton/runtime/interpreter.py:run", "triton/compiler/compiler.py:compile")
    warm_up = (
        "import triton, triton.compiler.code_generator, triton.testing",
        # Each process hashes the whole of Triton, for the key of its cache. The function moves between releases.
        "triton.compiler.compiler.triton_key()",
        "triton.runtime.cache.triton_key()",
        "triton.compiler.make_backend(triton.backends.compiler.GPUTarget('cuda', 90, 32)).hash()",
        "torch.testing.assert_close(torch.ones(1), torch.ones(1))",  # its first call imports for a second
        # This builds a C module and loads it; it does not start the driver.
        *["from triton.backends.nvidia.driver import CudaUtils; CudaUtils()"] * gpu.is_present(),
    )

    def __init__(self, request: Request, run: Runner) -> None:
        super().__init__(request, run)
        self._runtime: runtime.Safeguards | None = None  # for a failure that comes when the kernel runs
        self._width: int | None = None

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        """A target is a sign of Triton too, since the script may leave its kernels to a library."""
        return 10 if "triton" in imports(program) else 7 if request.options.target and sources(program) else 0

    def command(self, program: Program) -> Command:
        command, target = super().command(program), self.request.options.target
        if not target:
            # A launch then waits for its kernel, so that a fault is raised by the launch that caused it.
            return replace(command, env={**command.env, "CUDA_LAUNCH_BLOCKING": "1"}) if gpu.is_present() else command
        if not _TARGET.fullmatch(target):
            raise ReducerError(f"--target {target} names no GPU; write it as cuda:90 or hip:gfx942.")
        if not starts_python(command):
            raise ReducerError("--target needs a command that starts with `python SCRIPT` or `python -m MODULE`.")
        words = (PYTHON, NO_GPU, target, *command.words[1:])
        return replace(command, words=words, drivers={NO_GPU: drivers.source(f"triton/{NO_GPU}")})

    def script_command(self, command: Command) -> Command:
        plain = super().script_command(command)
        return replace(plain, words=(*command.words[:3], INPUT)) if NO_GPU in command.drivers else plain

    def preload(self, case: Case[Any]) -> Iterable[str]:
        return [*super().preload(case), *["torch"] * (NO_GPU in case.command.drivers)]

    def plain_job(self, case: Case[Any], python: str | None = None) -> Job:
        return replace(super().plain_job(case, python), gpu=gpu.is_present() and NO_GPU not in case.command.drivers)

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        if NO_GPU not in case.command.drivers and gpu.is_missed(signature):
            raise ReducerError(
                "The input needs a GPU and this machine has none; add --target cuda:90 to compile for one without it."
            )
        super().begin(case, signature, run)
        if gpu.is_fault(signature):
            self._runtime = runtime.for_fault(self, case, run)
        elif runtime.is_self_check(signature, run.output):
            if NO_GPU in case.command.drivers:
                raise ReducerError(
                    "The input fails its own check, as no kernel runs under --target; shrink it on a GPU."
                )
            self._runtime = runtime.for_wrong_result(self, case)
        self.always["runs"] = self._runtime is not None

    def guards(self, case: Case[Any]) -> Sequence[Job]:
        return [guard.job(self, case) for guard in self._runtime.guards] if self._runtime else []

    def suffices(self, first: journal.Journal) -> bool:
        return not self._runtime and super().suffices(first)

    def is_crash(self, signature: Signature) -> bool:
        """A mutated kernel under the interpreter writes all over its own process."""
        return super().is_crash(signature) and not (self._runtime and signature.kind == "signal")

    def protected(self) -> frozenset[Part]:
        return self._runtime.protected if self._runtime else frozenset()

    def learn(self, seen: journal.Journal) -> None:
        super().learn(seen)
        if used := seen.every("gpu"):
            peak, total = max(used)
            self.always["gpu_bytes"] = share = peak * 5 // 4 + gpu.CONTEXT_BYTES  # the allocator's rounding varies
            self._width = max(1, total // (share + gpu.CONTEXT_BYTES))

    def most_workers(self) -> int | None:
        if self._runtime and self._width:
            return min(self._width, self._runtime.most_workers)
        return self._width

    def findings(self, case: Case[Any], signature: Signature) -> Findings:
        if _REFUSED.search(signature.message):
            return Findings(False, "Triton refuses this feature on this target on purpose.")
        if self._runtime:
            return self._runtime.findings
        # The front end accepted it and the verifier passed its IR, if a later stage is what fails.
        return Findings(input_valid=True if self._cut in self.milestones[1:] else None, facts=self.facts())

    def lower(self, case: Case[Any]) -> Lowered | None:
        if self._runtime or not starts_python(case.command):
            return None
        found = self.watch(case, dump=True).unfinished("ir")
        if not found:
            return None
        text, target, options = found
        settings = {name: str(value) for name, value in options.items()}
        return Lowered("kernel.ttir", text.encode(), {"oracle": "triton-ir", "target": target, "settings": settings})

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        words = case.command.words
        if NO_GPU in case.command.drivers:
            for target in (target for target in TARGETS if target != words[2]):
                yield Variant(
                    f"target {words[2]} -> {target}", case.with_command(words=(*words[:2], target, *words[3:]))
                )
        elif not any(b"GPUTarget" in source for source in sources(case.program)):
            yield Variant("TRITON_INTERPRET=1", case.with_command(env={**case.command.env, "TRITON_INTERPRET": "1"}))
