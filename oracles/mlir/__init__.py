"""MLIR's command-line tools, of any project."""

import re

from reducer.contracts import Backend

TOOL = re.compile(r"(?P<project>[\w.+-]*?)-?(?P<role>opt|translate|compile|(?:cpu-)?runner|reduce)(?P<release>-\d+)?")
NEEDED_TO_PARSE = re.compile(r"--?(?:load-|irdl-file|no-implicit-module|allow-unregistered)")

BACKEND = Backend(packages=("mlir", "iree"), tools=TOOL.pattern, variables=("MLIR_", "LLVM_"))
