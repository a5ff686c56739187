"""torch.compile: failures of Dynamo and Inductor, and wrong results. A candidate must still pass in eager mode."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

from reducer.contracts import Case, Findings, Job, Program, ReducerError, Request, Run, Runner, Signature, Variant

from ..common import gpu
from ..common.command import starts_python
from ..python.oracle import PythonOracle, sources
from . import BACKEND

_SURE_SIGNS = (b"torch.compile", b"_dynamo", b"_inductor")


class TorchOracle(PythonOracle):
    backend = BACKEND
    flags = ("target",)
    hooks = ("torch/probe_torch",)
    milestones = ("captured", "lowered")
    # Or each candidate starts a pool of compilers.
    warm_env: ClassVar = {**PythonOracle.warm_env, "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    warm_up = (
        "import torch._dynamo, torch._inductor.compile_fx, torch._inductor.lowering, torch._dynamo.backends.inductor",
        "import torch._inductor.codegen.cpp, torch._inductor.scheduler, torch.export._trace",
        "torch._inductor.codecache.torch_key()",  # a hash of all of torch's source
        # This traces some 150 patterns. Before 2.11 it takes no device, and would start CUDA where there is a GPU.
        "from torch._inductor.fx_passes.joint_graph import lazy_init; lazy_init(torch.device('cpu'))",
        *["torch.__version__ < (2, 11) and lazy_init()"] * (not gpu.is_present()),
    )

    def __init__(self, request: Request, run: Runner) -> None:
        super().__init__(request, run)
        self._eager_passes: bool | None = None

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        texts = [text for text in sources(program) if b"torch" in text]
        if any(sign in text for text in texts for sign in _SURE_SIGNS):
            return 9 if request.options.target else 11  # before Triton, whose kernels such a script may hold too
        return 6 if any(b".compile(" in text for text in texts) else 0  # perhaps a module's own method

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        if gpu.is_missed(signature):
            raise ReducerError("The input needs a GPU and this machine has none; shrink it on a machine with one.")
        super().begin(case, signature, run)
        self._eager_passes = self.run(self._eager(case)).ok

    def guards(self, case: Case[Any]) -> Sequence[Job]:
        return [self._eager(case)] if self._eager_passes else []

    def findings(self, case: Case[Any], signature: Signature) -> Findings:
        if self._eager_passes is False:
            return Findings(False, "The input fails without torch.compile too, so the compiler is not the cause.")
        return Findings(self._eager_passes, notes=("It passes in eager mode.",) if self._eager_passes else ())

    def variants(self, case: Case[Any]) -> Iterable[Variant]:
        yield Variant("eager mode", case.with_command(env={**case.command.env, "TORCHDYNAMO_DISABLE": "1"}))

    def _eager(self, case: Case[Any]) -> Job:
        return self.probed(case, {"eager": True}, {} if starts_python(case.command) else {"TORCHDYNAMO_DISABLE": "1"})
