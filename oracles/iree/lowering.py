"""Finds the pass in which `iree-compile` fails, and the same failure one level further down."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Any

from reducer.contracts import INPUT, Case, Culprit, Job, Lowered, Oracle, Run, Signature, matches

from ..mlir.implied import embedded_pipeline
from ..mlir.run_lines import releases
from . import flags
from .reproducers import readable

REPRODUCER = "reproducer.mlir"
MOST_MODULES = 4  # A result has few dispatches, and each module costs a run of llc.
_REPRODUCING = (f"--mlir-pass-pipeline-crash-reproducer={REPRODUCER}", "--mlir-pass-pipeline-local-reproducer")
_FAILED = re.compile(r"Pipeline failed while executing \[?`(\w+)`")
_INNERMOST = re.compile(r"([\w-]+)(?:\{.*\})?\)*$")


@dataclass(frozen=True)
class Lowering:
    oracle: Oracle
    case: Case[Any]

    @property
    def culprit(self) -> Culprit | None:
        """MLIR's local reproducer holds the one pass that failed, and the IR just before it."""
        run, pipeline = self._watched, embedded_pipeline(self._reproducer)
        if not pipeline or not (name := _INNERMOST.search(pipeline[0])):
            return None
        kind = _FAILED.search(run.output)
        sentence = f"The pass that fails is {name[1]}{f' ({kind[1]})' if kind else ''}."
        return Culprit(name[1], None, sentence, {"before.mlir": self._reproducer.encode()})

    def lowered(self, target: Signature) -> Lowered | None:
        """The first of these that fails as the compiler does: its LLVM IR, the one pass, or the one phase."""
        candidates = chain(islice(self._for_llvm(), MOST_MODULES), self._for_the_pass(), self._for_the_phase())
        return next((each for each in candidates if fails_alike(self.oracle, self.case, each, target)), None)

    @property
    def _watched(self) -> Run:
        wanted = (*_REPRODUCING, "--mlir-disable-threading", "--iree-hal-dump-executable-intermediates-to=llvm")
        words = flags.having(self.case.command.words, *wanted, "--dump-compilation-phases-to=phases")
        job = self.oracle.plain_job(self.case.with_command(words=words))
        job = replace(job, env={**job.env, "LLVM_DISABLE_SYMBOLIZATION": "1"})
        return self.oracle.run(replace(job, collect=(REPRODUCER, "llvm/*.ll", "phases/*"), cached=True))

    @property
    def _reproducer(self) -> str:
        return self._watched.files.get(REPRODUCER, b"").decode(errors="replace")

    def _for_the_pass(self) -> Iterator[Lowered]:
        if not (pipeline := embedded_pipeline(self._reproducer)[:1]):
            return
        text = re.sub(r"(?s),?\s*external_resources: \{\s*mlir_reproducer:.*?\n  \}", "", self._reproducer)
        text = re.sub(r"\{-#\s*#-\}", "", text)
        tool, *given = self.case.command.words
        opt = (f"{tool.removesuffix('compile')}opt", INPUT, readable(pipeline[0]))
        own = [word for word in given if word.startswith("--iree-")]  # Some passes read the compiler's global flags.
        for words in dict.fromkeys([opt, (*opt, *own)]):
            yield Lowered("before.mlir", text.encode(), env=self.case.command.env, words=words)

    def _for_the_phase(self) -> Iterator[Lowered]:
        files, command = self._watched.files, self.case.command
        found = [(phase, name) for phase in flags.PHASES for name in files if name.endswith(f".{phase}.mlir")]
        for phase, name in () if flags.has(command.words, "compile-from") else found[-1:]:
            yield Lowered("phase.mlir", files[name], env=command.env, words=(*command.words, f"--compile-from={phase}"))

    def _for_llvm(self) -> Iterator[Lowered]:
        """IREE ships no `llc`, so this needs one of the system that has the bug too.

        An older one may not know the syntax that IREE's optimiser uses, so the IR from before that is tried next.
        """
        files, output = self._watched.files, self._watched.output
        for llc in releases("llc")[:1] if "LLVM ERROR" in output or "Running pass '" in output else ():
            modules = (files[name] for end in (".optimized.ll", ".codegen.ll") for name in files if name.endswith(end))
            yield from (Lowered("module.ll", data, words=(llc, INPUT)) for data in modules)


def fails_alike(oracle: Oracle, case: Case[Any], lowered: Lowered, target: Signature) -> bool:
    argv = tuple(word.replace(INPUT, lowered.name) for word in lowered.words)
    run = oracle.run(Job(argv, {**case.command.data, lowered.name: lowered.data}, lowered.env))
    return matches(target, run.failure, "release")
