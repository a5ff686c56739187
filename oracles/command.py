"""Any command. The other oracles build on this one."""

import ast
import os
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

from reducer.contracts import PYTHON, Case, Command, Job, Oracle, Program, ReducerError, Request, Run, Signature, Warm

_SECRET = re.compile(r"TOKEN|SECRET|PASSWORD|CREDENTIAL|_KEY$|CACHE_DIR$|_HOME$")
_MISSING_MODULE = re.compile(r"No module named '?([\w.]+)")
_SANDBOXED = re.compile(r"Read-only file system|Permission denied|Network is unreachable|failure in name resolution")


def imported_modules(source: bytes) -> list[str]:
    """The modules that a script imports by absolute name."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return []
    plain = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    named = [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return list(dict.fromkeys(plain + named))


class CommandOracle(Oracle):
    # Prefixes of the environment variables that may steer this back end. Those that the crash needs end in `run.sh`.
    variables: ClassVar[tuple[str, ...]] = (
        *("MLIR_", "LLVM_", "ASAN_", "UBSAN_", "TRITON_", "CUTE_DSL_", "ORT_", "HIDET_"),
        *("TORCHINDUCTOR_", "TORCHDYNAMO_", "TORCH_", "PYTORCH_"),
    )

    @classmethod
    def claims(cls, request: Request, program: Program) -> int:
        return 1 if request.words else 0

    def command(self, program: Program) -> Command:
        if not self.request.words:
            raise ReducerError("Give the command that fails after `--`, with {} for the input.")
        return Command(self.request.words, self.environment())

    def environment(self) -> dict[str, str]:
        named = (name for name in sorted(os.environ) if name.startswith(self.variables))
        return {n: os.environ[n] for n in named if not _SECRET.search(n) and n != "ORT_DISABLE_TELEMETRY"}

    def preload(self, case: Case[Any]) -> Iterable[str]:
        """What the fork server imports. Keep it steady through a search: each new list starts a new server."""
        first = case.command.words[1]
        if first in case.command.drivers:
            return imported_modules(case.command.drivers[first])
        return imported_modules(Path(first).read_bytes()) if os.path.isabs(first) and os.path.isfile(first) else ()

    def job(self, case: Case[Any], python: str | None = None) -> Job:
        job, words = self.plain_job(case, python), case.command.words
        if words[0] == PYTHON and len(words) > 1 and (words[1] == "-m" or not words[1].startswith("-")):
            return replace(job, warm=Warm.importing(self.preload(case)))
        # Symbolising a stack costs five times a small run, and the addresses tell stacks apart as well.
        return replace(job, env={**job.env, "LLVM_DISABLE_SYMBOLIZATION": "1"})

    def begin(self, case: Case[Any], signature: Signature, run: Run) -> None:
        if signature.kind == "custom":
            return
        if missing := _MISSING_MODULE.search(signature.summary):
            raise ReducerError(
                f"{self.request.python} has no module {missing[1]!r}; name the toolchain with --python or --with."
            )
        if _SANDBOXED.search(signature.summary):
            raise ReducerError(
                f"The sandbox stopped the command ({signature.summary}); allow a folder with --writable DIR, "
                "or use --sandbox none."
            )
        if run.status in (126, 127) and signature.kind == "diagnostic":
            raise ReducerError(f"The command cannot be run: {signature.summary}.")
        if signature.summary.startswith("FileNotFoundError"):
            raise ReducerError(
                f"The command runs in a scratch folder and misses a file there ({signature.summary}); "
                "use an absolute path, or give the whole folder as the input."
            )
