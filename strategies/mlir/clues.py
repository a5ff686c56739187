"""What a failure says about where in the module it lies."""

import re
from collections import Counter
from collections.abc import Iterable

from reducer.contracts import Session, TextProgram, mask

from .ir import Op, walk
from .module import Module

RARE = 200  # An op is rare when at most one in this many has its name.
MOST_ERRORS = 50
_BEFORE_NAME = r'^[ \t]*+(?:%[^=\n]*+= *+)?"?'
_OP_NAME = re.compile(rf"{_BEFORE_NAME}([A-Za-z_][\w.$]*)", re.MULTILINE)


def error_lines(file: str, output: str) -> list[int]:
    """The lines of the first error and of those with its words. Without an error, the first line that is named."""
    hits = list(re.finditer(rf"{re.escape(file)}\"?:(\d+):(?:\d+\)*: error: (.*))?", output))
    errors = [hit for hit in hits if hit[2]][:MOST_ERRORS]
    alike = [hit for hit in errors if mask(hit[2]) == mask(errors[0][2])]
    return [int(hit[1]) for hit in alike or hits[:1] if int(hit[1])]


def located_op(module: Module, ran: TextProgram, output: str) -> Op | None:
    """The op of `module` that the error points at.

    `ran` is the text that gave the output. It may be the same module in another form, with other line numbers. Printing
    keeps the order of ops, so the third `arith.addi` of one form is the third of the other.
    """
    line, text = next(iter(error_lines(ran.name, output)), 0), ran.text
    lines = text.split("\n", line - 1) if line else []
    start = len(text) - len(lines[-1]) if lines else 0
    if not line or len(lines) < line or not (hit := _OP_NAME.match(text, start)):
        return None
    pattern = re.compile(rf"{_BEFORE_NAME}{re.escape(hit[1])}(?![\w.$])", re.MULTILINE)
    written = [each.start() for each in pattern.finditer(text)]
    alike = [op for op in walk(module.root.children()) if hit[1] in (op.name, op.name.partition(".")[2])]
    return alike[written.index(start)] if len(alike) == len(written) else None


def named_ops(names: Iterable[str], session: Session) -> set[str]:
    """The ops that the failure names, by a message that says `tt.scan`, or by a file or frame that says `ScanOp`."""
    frames = re.findall(r"^ *#\d+ 0x.*", session.output, re.MULTILINE)[:16]
    evidence = "\n".join([session.signature.summary, session.signature.excerpt, *frames])
    classes = {name.lower() for name in re.findall(r"([A-Z][A-Za-z0-9]+?)Op(?![a-z])", evidence)}
    return {n for n in names if "." in n and (n in evidence or n.rpartition(".")[2].replace("_", "") in classes)}


def rare_ops(counts: Counter[str]) -> set[str]:
    most = max(counts.total() // RARE, 1)
    return {name for name, count in counts.items() if count <= most}
