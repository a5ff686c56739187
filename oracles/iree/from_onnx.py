"""IREE on an ONNX model. All of its targets share the front end's bugs, so the reference is another runtime."""

import os
from dataclasses import replace
from typing import Any

from reducer.contracts import INPUT, Case, Findings, Job, Lowered, Observation, Plan, Program, Request, Warm

from ..common import drivers
from ..mlir import shell
from ..onnx.oracle import OnnxFacts
from ..onnx.runtime import RuntimeOracle, driver_files
from ..onnx.settings import COMPARING, MODEL, SEEDING, as_words, is_own, settings_of
from . import BACKEND
from .lowering import fails_alike


class IreeOnnxOracle(RuntimeOracle):
    backend = BACKEND
    driver = "iree/iree_run.py"
    warm = replace(Warm.importing(["numpy.random", "onnx", "onnxruntime"]), faithful=True)
    references = ("onnxruntime", "reference")
    settings = ("device", "iree-*", *COMPARING, *SEEDING)

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        if request.words:
            is_meant = any(os.path.basename(tool[0]) == "iree-import-onnx" for tool in shell.tools(request.words))
        else:
            is_meant = request.options.oracle == "iree" or any(r.startswith("iree") for r in request.options.with_)
        return 10 if program.name == MODEL and is_meant else 0

    def plan(self, first: Observation) -> Plan[OnnxFacts]:
        return self.with_reference_run(super().plan(first))

    def findings(self, case: Case[Any], plan: Plan[OnnxFacts]) -> Findings:
        found, imported = super().findings(case, plan), self._imported(case)
        if is_own(case.command):
            said = "run_model.py calls iree-import-onnx, iree-compile and iree-run-module."
            found = replace(found, facts=(*found.facts, said))
        return replace(found, ir=imported.data.decode(errors="replace")) if imported else found

    def lower(self, case: Case[Any], plan: Plan[Any]) -> Lowered | None:
        """Where the compiler is what fails, the imported MLIR is a reproducer too."""
        imported = None if plan.target.is_comparison or case.command.wrapper else self._imported(case)
        return imported if imported and imported.words and fails_alike(self, case, imported, plan.target) else None

    def _imported(self, case: Case[Any]) -> Lowered | None:
        """The model as MLIR, with the command that compiles that."""
        files = {
            **case.program.files,
            **driver_files(self.driver),
            **drivers.files("iree/iree_import.py", "to_mlir.py"),
        }
        argv = (self.request.python, "to_mlir.py", MODEL, *as_words(settings_of(case.command)))
        job = Job(argv, files, case.command.env, self.warm, ("model.mlir", "flags"), counted=False, cached=True)
        if not (run := self.run(job)).ok:
            return None
        if is_own(case.command):
            words = ("iree-compile", INPUT, *run.files["flags"].decode().splitlines(), "-o", os.devnull)
        else:
            compiling = shell.reading_input(shell.stages(case.command.words)[1:2])
            words = (*compiling[0], "-o", os.devnull) if compiling else ()
        return Lowered("model.mlir", run.files["model.mlir"], env=case.command.env, words=words)
