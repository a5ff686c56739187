"""The result as a lit test, ready for the project's own test folder."""

import os
import re
import shlex
from typing import Any

from reducer.contracts import INPUT, PYTHON, Case, TextProgram


def lit_test(case: Case[Any]) -> dict[str, bytes]:
    tool, *arguments = case.command.words
    if tool == PYTHON or case.command.drivers or not isinstance(case.program, TextProgram):
        return {}
    # lit substitutes `%` words, and one line must stay one line.
    words = (shlex.quote(" ".join(word.replace("%", "%%").replace(INPUT, "%s").split("\n"))) for word in arguments)
    line = " ".join([re.sub(r"-\d+$", "", os.path.basename(tool)), *words])
    return {"lit-test.mlir": f"// RUN: {line}\n\n".encode(errors="replace") + case.program.data}
