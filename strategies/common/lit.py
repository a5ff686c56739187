"""The result as a lit test, ready for the project's own test folder."""

import os
import re
import shlex
from typing import Any

from reducer.contracts import INPUT, PYTHON, Case, TextProgram


def lit_test(case: Case[Any], comment: str) -> tuple[str, bytes] | None:
    """It has no CHECK lines, since only the fix can say what the output should be."""
    tool, *arguments = case.command.words
    if tool == PYTHON or case.command.drivers or not isinstance(case.program, TextProgram):
        return None

    def escaped(text: str) -> str:
        """lit substitutes `%` words, and one line must stay one line."""
        return " ".join(text.replace("%", "%%").replace(INPUT, "%s").split("\n"))

    is_line = tool in ("sh", "bash") and len(arguments) == 2 and arguments[0] == "-c"
    line = escaped(arguments[1]) if is_line else shlex.join([os.path.basename(tool), *map(escaped, arguments)])
    line = re.sub(r"((?:^|\| )[\w-]+?)-\d+(?= |$)", r"\1", line)  # A build's tools have no release in their names.
    settings = [f"{name}={shlex.quote(escaped(value))}" for name, value in case.command.env.items()]
    head = " ".join([f"{comment} RUN:", *(["env", *settings] if settings else []), line])
    return f"lit-test{os.path.splitext(case.program.name)[1]}", f"{head}\n\n".encode(
        errors="replace"
    ) + case.program.data
