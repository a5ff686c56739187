"""LLVM's tools that take its IR."""

import re

from reducer.contracts import Backend

TOOL = re.compile(r"(?P<name>llc|opt|lli|clang(?:\+\+)?|llvm-(?:as|dis|link))(?P<release>-\d+)?")

BACKEND = Backend(
    tools=TOOL.pattern,
    compilers={r"(?:llc|opt|lli|llvm-(?:as|dis|link))(?:-\d+)?": (".ll", ".bc"), "ptxas": (".ptx",)},
    variables=("LLVM_",),
    tracker="https://github.com/llvm/llvm-project/issues",
)
