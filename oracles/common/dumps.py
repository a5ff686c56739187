"""The headings that MLIR's pass manager prints over the IR, with `--mlir-print-ir-before-all` and its kin."""

import re
from typing import NamedTuple

_HEADING = re.compile(r"IR Dump (Before|After) (\S+?)( Failed)?(?: \(([\w-]+)\)|:? ([\w-]+)(?=[ {])|:?(?= )).*\n?")


class Dump(NamedTuple):
    name: str  # The pass's flag, or its class where the heading gives no flag.
    is_input: bool  # Whether the IR is what the pass got, or what it failed on.
    start: int  # Where the IR begins in the output.


def dumps(output: str) -> list[Dump]:
    return [
        Dump(hit[4] or hit[5] or hit[2], hit[1] == "Before" or bool(hit[3]), hit.end())
        for hit in _HEADING.finditer(output)
    ]


def module_at(output: str, dump: Dump) -> str | None:
    """The dumped op with the aliases around it, unless the output was cut inside it."""
    hit = re.compile(r"(?s).*?^\}[^\n]*\n(?:#loc[^\n]*\n)*", re.MULTILINE).match(output, dump.start)
    return hit[0] if hit else None
