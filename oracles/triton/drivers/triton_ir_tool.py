"""What `triton-opt` would do for the search, through the wheel's bindings.

tool.py explicit|readable FILE TARGET    print the IR to printed.mlir
tool.py compile:STAGE FILE TARGET ...    take IR in either form, and run compile_ir.py no further than STAGE
"""

from __future__ import annotations

import re
import runpy
import sys
from pathlib import Path
from typing import Any, Callable

from triton._C.libtriton import ir, llvm
from triton.backends.compiler import GPUTarget
from triton.compiler.compiler import make_backend

from .records import Llc, Stage

MARKER = "reducer_invalid"


def keep_llvm_ir() -> None:
    """Save what goes to LLVM's back end, and tell the flags with which `llc` would do the same."""
    translate = llvm.translate_to_asm

    def saving(source: str, triple: str, processor: str, features: str, *more: Any, **options: Any) -> Any:
        Path("kernel.ll").write_text(source)
        flags = [f"-mtriple={triple}", f"-mcpu={processor}", *([f"-mattr={features}"] if features else [])]
        Llc((*flags, "-O3", "-filetype=null")).tell()
        return translate(source, triple, processor, features, *more, **options)

    llvm.translate_to_asm = saving


def generic_form(module: Any, context: Any) -> str:
    """The bindings have no flag for it, but MLIR prints an invalid module that way: add a public declaration."""
    builder = ir.builder(context)
    module.push_back(builder.get_or_insert_function(module, MARKER, builder.get_function_ty([], []), "public", False))
    return re.sub(rf'.*sym_name = "{MARKER}".*\n.*\n', "", module.str())


def stop_after(backend: type, last: str) -> None:
    """Later stages, ptxas above all, cost more than those that can show the crash."""
    add_stages = backend.add_stages  # type: ignore[attr-defined]

    def watched(name: str, stage: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any) -> Any:
            Stage(name).tell()
            result = stage(*arguments)
            if name == last:
                sys.exit(0)
            return result

        return run

    def add_watched(self: Any, stages: dict[str, Any], *arguments: Any, **options: Any) -> None:
        add_stages(self, stages, *arguments, **options)
        stages.update({name: watched(name, stage) for name, stage in stages.items()})

    backend.add_stages = add_watched  # type: ignore[attr-defined]


def main(mode: str, file: str, target: str, *_: str) -> None:
    name, arch = target.split(":")
    backend = make_backend(
        GPUTarget(name, int(arch) if name == "cuda" else arch, 64 if arch.startswith("gfx9") else 32)
    )
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    source = Path(file).read_text()
    if not mode.startswith("compile") or '"tt.func"' in source:
        module = ir.parse_mlir_module(file, context)
        module.context = context
        source = generic_form(module, context) if mode == "explicit" else module.str()
    if not mode.startswith("compile"):
        Path("printed.mlir").write_text(source)
        return
    Path(file).write_text(source)  # Releases before 3.3 find the kernel by a regular expression over the custom form.
    stop_after(type(backend), mode.partition(":")[2])
    keep_llvm_ir()
    del sys.argv[1]
    runpy.run_path("compile_ir.py", run_name="__main__")


if __name__ == "__main__":
    main(*sys.argv[1:])
