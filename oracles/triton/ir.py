"""Triton IR, through the wheel's own compiler. Needs no GPU, no torch and no `triton-opt`."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from reducer.contracts import (
    INPUT,
    PYTHON,
    Case,
    Command,
    Culprit,
    Findings,
    Form,
    Job,
    Program,
    ReducerError,
    Request,
    Run,
    Signature,
    Variant,
    Warm,
)

from ..common import drivers
from ..common.command import CommandOracle
from ..common.dumps import dumps, module_at
from . import BACKEND

DRIVER = "compile_ir.py"
TARGET = re.compile(r"cuda:\d+|hip:gfx\w+")
_NEIGHBOURS = ("cuda:80", "cuda:90", "cuda:100")
# Its cache key hashes the whole library, which takes a second, so it is computed before the fork.
_WARM = Warm(
    "try:\n import triton, triton.compiler.compiler as compiler, triton.runtime.cache as cache\n"
    " (getattr(compiler, 'triton_key', None) or cache.triton_key)()\nexcept Exception: pass\n"
)


class TritonIrOracle(CommandOracle):
    backend = BACKEND
    flags = ("target",)
    settings = (
        *("num_warps", "num_stages", "num_ctas", "maxnreg", "enable_fp_fusion"),
        *("num_consumer_groups", "num_buffers_warp_spec", "reg_dec_producer", "reg_inc_consumer"),  # of release 3.2
        *("waves_per_eu", "matrix_instr_nonkdim", "kpack"),  # of AMD's back end
    )
    _last_stage = ""

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 10 if not request.words and program.name.endswith((".ttir", ".ttgir")) else 0

    def command(self, program: Program) -> Command:
        text = program.listing()[0]
        target = self.request.options.target or _present_gpu() or next(iter(TARGET.findall(text)), None)
        if not target or not TARGET.fullmatch(target):
            raise ReducerError("Name the GPU to compile for, such as --target cuda:90 or --target hip:gfx942.")
        # A dump from before the conversion to TTGIR has its options only in its pipeline.
        named = re.findall(r"\b(num-(?:warps|stages|ctas))=(\d+)", text) if program.name.endswith(".ttir") else []
        options = {name.replace("-", "_"): value for name, value in named} | dict(self.request.options.settings)
        options = {name: {"true": "1", "false": "0"}.get(value.lower(), value) for name, value in options.items()}
        if not all(value.isdigit() for value in options.values()):
            raise ReducerError(f"--set takes whole numbers for {', '.join(self.settings)}.")
        words = (PYTHON, DRIVER, INPUT, target, *(f"{name}={value}" for name, value in options.items()))
        return Command(words, self.environment(), {DRIVER: drivers.source("triton/triton_ir.py")})

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        return self._tool(case, f"compile:{'' if python else self._last_stage}", python)

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        super().begin(case, signature, run)
        self._last_stage = "".join(re.findall(r"^\[stage (\w+)\]$", run.output, re.MULTILINE)[-1:])

    def reprint(self, case: Case[Any], form: Form) -> str | None:
        run = self.run(self._tool(case, form))
        return run.files["printed.mlir"].decode() if run.ok else None

    def findings(self, case: Case[Any], signature: Signature) -> Findings:
        run = self.run(self._tool(case, "readable"))
        if run.ok or run.status != 1:
            return Findings(True if run.ok else None)
        return Findings(False, f"This release of Triton cannot parse or verify the IR: {signature.summary}")

    def culprit(self, case: Case[Any]) -> Culprit | None:
        job = self.plain_job(case)
        output = self.run(replace(job, env={**job.env, "MLIR_ENABLE_DUMP": "1", "MLIR_DUMP_PATH": None})).output
        if not (found := dumps(output)):
            return None
        *earlier, name = [dump.name for dump in found[-2:]]
        before = module_at(output, found[-1])
        files = {"before.mlir": before.encode()} if before else {}
        return Culprit(name, earlier[0] if earlier else None, f"The pass {name} is the last to start.", files)

    def variants(self, case: Case[Any]) -> Iterator[Variant]:
        words = case.command.words
        for target in _NEIGHBOURS if words[1:2] == (DRIVER,) and words[3].startswith("cuda") else ():
            yield Variant(f"target {target}", case.with_command(words=(*words[:3], target, *words[4:])))

    def _tool(self, case: Case[Any], mode: str, python: str | None = None) -> Job:
        job = self.plain_job(case, python)
        if case.command.words[1:2] != (DRIVER,):
            return job
        files = {**job.files, "tool.py": drivers.source("triton/triton_ir_tool.py")}
        argv = (job.argv[0], "tool.py", mode, *job.argv[2:])
        return replace(job, argv=argv, files=files, warm=_WARM, collect=("printed.mlir",))


def _present_gpu() -> str | None:
    if not shutil.which("nvidia-smi"):
        return None
    query = subprocess.run(
        ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"], capture_output=True, text=True
    )
    found = re.match(r"(\d+)\.(\d)", query.stdout)
    return f"cuda:{found[1]}{found[2]}" if found else None
