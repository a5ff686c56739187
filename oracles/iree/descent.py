"""Finds the pass in which `iree-compile` fails, and the same failure one level further down."""

import re
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from reducer.contracts import INPUT, Case, Culprit, Lowered, Oracle, Run, mask

from ..mlir.implied import embedded_pipeline
from ..mlir.run_lines import releases
from . import flags
from .reproducers import readable

REPRODUCER = "reproducer.mlir"
MOST_MODULES = 4
_REPRODUCING = (f"--mlir-pass-pipeline-crash-reproducer={REPRODUCER}", "--mlir-pass-pipeline-local-reproducer")
_FAILED = re.compile(r"Pipeline failed while executing \[?`(\w+)`")
_INNERMOST = re.compile(r"([\w-]+)(?:\{.*\})?\)*$")
_CAUSE = re.compile(r"(?:LLVM ERROR|error): (.*)|Assertion (.*) failed")


@dataclass(frozen=True)
class Descent:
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

    def lowered(self) -> Lowered | None:
        """The first of these that fails as the compiler does: its LLVM IR, the one pass, or the one phase."""
        return self._for_llvm() or self._for_the_pass() or self._for_the_phase()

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

    def _for_the_pass(self) -> Lowered | None:
        if not (pipeline := embedded_pipeline(self._reproducer)[:1]):
            return None
        text = re.sub(r"(?s),?\s*external_resources: \{\s*mlir_reproducer:.*?\n  \}", "", self._reproducer)
        text = re.sub(r"\{-#\s*#-\}", "", text)
        tool, *given = self.case.command.words
        opt = (f"{tool.removesuffix('compile')}opt", INPUT, readable(pipeline[0]))
        own = [word for word in given if word.startswith("--iree-")]  # Some passes read the compiler's global flags.
        return self._replayed("before.mlir", text.encode(), opt) or (
            self._replayed("before.mlir", text.encode(), (*opt, *own)) if own else None
        )

    def _for_the_phase(self) -> Lowered | None:
        files, words = self._watched.files, self.case.command.words
        found = [(phase, name) for phase in flags.PHASES for name in files if name.endswith(f".{phase}.mlir")]
        if not found or flags.has(words, "compile-from"):
            return None
        phase, name = found[-1]
        return self._replayed("phase.mlir", files[name], (*words, f"--compile-from={phase}"))

    def _for_llvm(self) -> Lowered | None:
        """IREE ships no `llc`, so this needs one of the system that has the bug too.

        An older one may not know the syntax that IREE's optimiser uses, so the IR from before that is tried next.
        """
        if "LLVM ERROR" not in self._watched.output and "Running pass '" not in self._watched.output:
            return None
        files = self._watched.files
        modules = (files[name] for end in (".optimized.ll", ".codegen.ll") for name in files if name.endswith(end))
        tried = (self._replayed("module.ll", data, (llc, INPUT)) for data in modules for llc in releases("llc")[:1])
        return next(filter(None, islice(tried, MOST_MODULES)), None)

    def _replayed(self, name: str, data: bytes, words: tuple[str, ...]) -> Lowered | None:
        job = self.oracle.plain_job(self.case.with_command(words=words))
        argv = tuple(word.replace(INPUT, name) for word in words)
        env = {**job.env, "LLVM_DISABLE_SYMBOLIZATION": "1"}
        run = self.oracle.run(replace(job, argv=argv, files={**job.files, name: data}, env=env))
        alike = (
            not run.ok
            and not run.accident
            and _cause(run) == _cause(self._watched)
            and (_cause(run) or run.status > 128)
        )
        return Lowered(name, data, env=self.case.command.env, words=words) if alike else None


def _cause(run: Run) -> str:
    """The first words of a failure. A crash has none, and neither has the pass manager's report of one."""
    said = (hit[1] or hit[2] or "" for hit in _CAUSE.finditer(run.output))
    return mask(next((words for words in said if not words.startswith("Failures have been")), ""))[:20]
