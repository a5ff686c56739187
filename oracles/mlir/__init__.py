"""MLIR's command-line tools, of any project."""

import os
import re

from reducer.contracts import Backend

TOOL = re.compile(r"(?P<project>[\w.+-]*?)-?(?P<role>opt|translate|compile|(?:cpu-)?runner|reduce)(?P<release>-\d+)?")
LLVM_TOOL = re.compile(r"(?:llc|opt|lli|llvm-as|llvm-dis)(?:-\d+)?")
NEEDED_TO_PARSE = re.compile(r"--?(?:load-|irdl-file|no-implicit-module|allow-unregistered)")
SUFFIXES = (".mlir", ".mlirbc", ".ttir", ".ttgir")

BACKEND = Backend(
    packages=("mlir",),
    tools=TOOL.pattern,
    compilers={r"(?:.+-(?:opt|translate)|mlir-(?:cpu-)?runner)(?:-\d+)?": SUFFIXES},
    variables=("MLIR_", "LLVM_"),
)


def role(tool: str) -> str | None:
    """What a tool's name says that it does, such as `opt` or `translate`."""
    name = os.path.basename(tool)
    return "llvm" if LLVM_TOOL.fullmatch(name) else hit["role"] if (hit := TOOL.fullmatch(name)) else None


def is_known_tool(tool: str) -> bool:
    return role(tool) is not None
